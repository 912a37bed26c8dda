// Wraps perf_event_open(2), and explains its failures.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

// Returns a descriptor or a negative errno. It removes from `attr` what this kernel lacks or this
// user may not see: lost counts, build ids, kernel mode and, where the PMU insists, time in guests.
int event_open(struct perf_event_attr *attr, pid_t pid, int cpu);

// The same with PERF_FLAG_* flags.
int event_open_flags(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

// An event that counts nothing, and needs the least privilege of all.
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
// The same for an event that every kernel has, whose failure means that no perf event will open.
ALLOCATES struct error *event_access_error(int code);
// Whether `err` affects all perf events rather than one event or target: they are denied or
// missing, or locked memory or descriptors have run out. Another engine may then work.
bool event_error_is_general(const struct error *err);

struct event_totals {
	uint64_t count, enabled_ns, running_ns, lost;
};

#define EVENT_READ_FORMAT \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST)

// For an event that was opened with EVENT_READ_FORMAT. The totals include its inherited copies.
struct event_totals event_read(int fd);
