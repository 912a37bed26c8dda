// The exact engine logs every user-space instruction of a program, by dynamic binary translation or
// by single-stepping, and gives the runs (see exact/runs.h) to a sink. This is its only public
// header; docs/internals/exact-engine.md describes the rest.
//
// While the engine is off, the target runs natively. While it is on, the target cannot run without
// its tracer, so the tracer is a separate process that detaches safely however sonde ends.
#pragma once

#include "engine/exact/setup.h"
#include "exact/run_sink.h"
#include "record/engine.h"

// Forks the tracer process, so call it before starting any thread.
MUST_USE struct error *exact_create(const struct exact_setup *setup, struct engine **ret);
// Attaches. It borrows the recorder and the sink, which outlive the engine.
MUST_USE struct error *exact_start(struct engine *engine, struct recorder *recorder,
				   struct run_sink *sink);

// These two return once they have taken effect.
void exact_switch(struct engine *engine, bool on);
// Has the sink write all that it has gathered, or drop it.
void exact_flush(struct engine *engine, bool drops);

struct exact_status {
	bool is_on;
	bool has_refused; // some process could not be instrumented, and went on natively
};

struct exact_status exact_status(const struct engine *engine);
