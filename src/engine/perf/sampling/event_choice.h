// Chooses the events that a recording samples, and their rates. Each requested event is probed
// first. Cycles fall back to the cpu-clock timer, and any other event that cannot work is an error.
#pragma once

#include "engine/perf/events/event_set.h"
#include "record/sampling.h"

// The largest stack copy that fits in a record.
#define MAX_STACK_COPY 65528

struct chosen_event {
	const struct event_spec *spec; // borrowed, from the setup or from `own`
	uint64_t period; // 0 if the event is sampled by frequency
	uint32_t frequency_hz;
	uint64_t branch_filter;
};

struct event_choice {
	VECTOR(struct chosen_event) events;
	struct event_specs own; // the default event, and the timers that replace cycles
};

// It must be deinitialised even if it fails.
MUST_USE struct error *event_choice_init(struct event_choice *choice,
					 const struct sampling_setup *setup);
void event_choice_deinit(struct event_choice *choice);

// Adds the side-band event, then each chosen event under its index, set up for sampling.
void event_choice_add_to_set(const struct event_choice *choice, struct event_set *set);
