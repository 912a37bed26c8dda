// Decides what a recording samples, and at what rate: what was asked for, if a trial does not show
// that it cannot work. Only cycles give way to the timer.
#pragma once

#include "engine/perf/sources.h"
#include "record/sampling.h"

// The most that fits in a record.
#define STACK_COPY 65528

struct planned_event {
	const struct event_spec *spec; // borrowed, from the setup or the plan
	uint64_t period; // or else:
	uint32_t frequency_hz;
	uint64_t branch_filter;
};

struct plan {
	VECTOR(struct planned_event) events;
	struct event_specs own; // the default event, and stand-ins for cycles
};

// It must be deinitialised even if it fails.
MUST_USE struct error *plan_init(struct plan *plan, const struct sampling_setup *setup);
void plan_deinit(struct plan *plan);

// Adds the tracker, then each event under its index, all asking for what the recorder needs.
void plan_add_channels(const struct plan *plan, struct sources *sources);
