// The sink that keeps the branches themselves: all of them, excerpts, or the last few.
#pragma once

#include "exact/run_sink.h"
#include "exact/runs.h"

#define BRANCH_EXCERPT 32

struct branch_log_options {
	uint64_t sample_period; // if not 0: keep an excerpt once every so many branches
	uint64_t last; // if not 0: keep only so many, from the end of each thread
	uint64_t max_size; // if not 0: of the capture
	struct function_names toggles; // if there are any: keep only what runs inside one
};

// Borrows `recorder`, and what `options` points to.
struct run_sink *branch_log_create(struct recorder *recorder, struct branch_log_options options);
// How many branches it has written.
uint64_t branch_log_count(const struct run_sink *sink);
