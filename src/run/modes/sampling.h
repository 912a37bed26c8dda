// The mode of `record`, `top`, `operf` and the daemon: samples call stacks.
#pragma once

#include "record/sampling.h"
#include "run/mode.h"

#define SAMPLING_USUAL_HZ 999
#define SAMPLING_MOST_HZ 100000

struct sampling_mode {
	struct run_mode mode;
	struct sampling_setup setup; // the owner frees its events
};

extern const struct run_mode_ops sampling_ops;

// After recording_remove_engine(): starts the same kind of engine again on `scope`, which it
// borrows, with the setup as it is now.
MUST_USE struct error *sampling_create_engine(struct sampling_mode *sampling,
					      const struct scope *scope,
					      struct recording *recording);

// Whether a plain timer at a frequency is all that the setup asks for, or may fall back to.
bool sampling_allows_timer(const struct sampling_setup *setup);
