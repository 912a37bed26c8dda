// What the user asked of an engine that takes samples.
#pragma once

#include "perfabi/event_spec.h"
#include "record/recorder.h"
#include "target/scope.h"

// All of it is borrowed, and outlives the engine.
struct sampling_setup {
	struct recorder *recorder;
	const struct scope *scope;
	uint32_t frequency_hz;
	bool never_stops; // leave a stack cut, rather than stop its thread for a moment
	bool is_background; // it runs for days, so it wakes seldom and takes small buffers
	bool wall; // sample waiting threads too, which takes a timer as the event
	struct event_specs events; // none for the default
	uint64_t period; // if set, in place of the frequency
	uint64_t branch_filter; // if set, samples hold branch stacks: PERF_SAMPLE_BRANCH_* bits
};
