// Parses an event as the user writes it into what the kernel is asked for. docs/reference/events.md
// has the syntax. Use it from one thread.
#pragma once

#include <linux/perf_event.h>

#include "perfabi/pmu.h"

struct event_spec {
	char *name; // owned; as it was written
	char unit[24];
	double scale; // what one count is worth in that unit
	VECTOR(struct event_code) codes; // several on a hybrid CPU; never none
	bool exclude_user, exclude_kernel;
	bool needs_kernel; // it is useless if kernel mode has to be excluded
	uint8_t precision; // as precise_ip
	uint64_t period; // from a period= term, or 0
	uint32_t frequency_hz; // from a freq= term, or 0
};

struct event_specs {
	struct event_spec *items; // a VECTOR
	size_t count, capacity;
};

MUST_USE struct error *event_spec_parse(const struct pmus *pmus, const char *text,
					struct event_spec *ret);
// Accepts a zeroed spec.
void event_spec_deinit(struct event_spec *spec);

// Appends the events of a comma-separated list, except those that are there already.
MUST_USE struct error *event_specs_add(struct event_specs *specs, const struct pmus *pmus,
				       const char *list);
void event_specs_free(struct event_specs *specs);

// Visits every event that has a name on this machine, whether or not it works.
void event_spec_each(const struct pmus *pmus, event_visitor *visit, void *context);

// Attributes that say only what to count. `code` is one of the spec's.
struct perf_event_attr event_spec_attr(const struct event_spec *spec,
				       const struct event_code *code);

// Whether it is this generic event.
bool event_spec_is(const struct event_spec *spec, uint32_t type, uint64_t config);

static inline bool event_spec_is_software(const struct event_spec *spec)
{
	return spec->codes.items[0].type == PERF_TYPE_SOFTWARE;
}

static inline bool event_spec_is_cycles(const struct event_spec *spec)
{
	return event_spec_is(spec, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

static inline bool event_spec_is_timer(const struct event_spec *spec)
{
	return event_spec_is(spec, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
	       event_spec_is(spec, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}
