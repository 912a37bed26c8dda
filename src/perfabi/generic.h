// The events that the kernel offers under the same numbers on every CPU.
#pragma once

#include "perfabi/event_code.h"

struct generic_event {
	const char *name, *alias; // the alias may be NULL
	uint32_t type, config;
	const char *unit, *description;
	bool in_kernel; // it happens only while the kernel runs
};

// Case does not matter. A cache event gets only its type, config and unit.
bool generic_event_find(const char *name, struct generic_event *ret);
// NULL for a cache event, and for an event that is not generic.
const struct generic_event *generic_event_by_code(uint32_t type, uint64_t config);
void generic_event_each(event_visitor *visit, void *context);
