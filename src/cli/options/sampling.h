// What `record` and `top` share: the options that say how to sample, and the choice of an engine.
#pragma once

#include <argp.h>

#include "cli/run.h"
#include "record/sampling.h"

#define SAMPLING_MOST_HZ 100000

enum sampling_engine {
	SAMPLING_AUTO,
	SAMPLING_PERF,
	SAMPLING_PTRACE,
};

// Start it zeroed, and free the setup's events. It is the input of sampling_argp.
struct sampling {
	struct sampling_setup setup;
	enum sampling_engine engine;
	enum sampling_engine started; // the one that sampling_start() came to
};

// -F, --wall, --engine and the events.
extern const struct argp sampling_argp;

// Begins the run's capture, and gives it the first engine that works. It borrows `scope`.
MUST_USE struct error *sampling_start(struct sampling *sampling, struct run *run,
				      const struct scope *scope);
// Once that engine has been destroyed, starts it again in the same capture, with the setup as it is
// now.
MUST_USE struct error *sampling_resume(struct sampling *sampling, const struct scope *scope,
				       struct engine **ret);
