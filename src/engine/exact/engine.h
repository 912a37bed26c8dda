// Follows every instruction of a program in user space, by translating its code or by stepping, and
// gives the runs to a sink. A thread is taken out of either for each signal and for each system
// call but the plain ones of calm.h, so the program only ever sees its native state.
//
// While it is off, the target runs natively. While it is on, the target cannot run without its
// tracer. So that is a process of its own, which lets the target go however we end.
#pragma once

#include "exact/run_sink.h"
#include "record/engine.h"

struct exact_setup {
	const struct scope *scope; // borrowed; it outlives the engine
	bool steps; // the only way on a CPU that has no translator
	bool starts_off;
};

// Forks the tracer process, so call it before starting any thread.
MUST_USE struct error *exact_create(const struct exact_setup *setup, struct engine **ret);
// Attaches. It borrows the recorder and the sink, which outlive the engine.
MUST_USE struct error *exact_start(struct engine *engine, struct recorder *recorder,
				   struct run_sink *sink);

// These two have taken effect when they return.
void exact_switch(struct engine *engine, bool on);
// Has the sink write all that it has gathered, or drop it.
void exact_flush(struct engine *engine, bool drops);

struct exact_status {
	bool is_on;
	bool has_refused; // some process did what we cannot follow, and went on natively
};

struct exact_status exact_status(const struct engine *engine);
