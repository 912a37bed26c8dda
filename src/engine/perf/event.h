// Opens perf events, and finds out why the kernel refuses one.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

// Returns a descriptor or a negative errno. What this kernel is too old for, or this user may not
// see, is taken out of `attr`: lost counts, build ids, and the kernel's own code. So is time in
// guests, where the PMU insists.
int event_open(struct perf_event_attr *attr, pid_t pid, int cpu);

// The same with PERF_FLAG_* flags.
int event_open_flags(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

// An event that counts nothing, and that anyone may open who may open any.
static inline struct perf_event_attr event_dummy(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .exclude_kernel = true,
					 .exclude_hv = true };
}

// The value of kernel.perf_event_paranoid.
long event_paranoid_level(void);
// Why event_open() gave -`code`.
ALLOCATES struct error *event_error(int code);
// The same for an event that every kernel has, whose failure is thus that of perf events as such.
ALLOCATES struct error *event_access_error(int code);
// Whether `err` is about perf events as such, and not about one event or target: they are denied or
// missing, or locked memory or descriptors are too few for them. Another engine may then work.
bool event_error_is_general(const struct error *err);

struct event_totals {
	uint64_t count, enabled_ns, running_ns, lost;
};

#define EVENT_READ_FORMAT \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST)

// For an event that was opened with EVENT_READ_FORMAT. The totals include its children's.
struct event_totals event_read(int fd);
