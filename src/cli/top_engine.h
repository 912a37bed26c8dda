// The engine that `sonde top` gives its run. It stands for one real engine after another, as the
// user changes the event or the rate, and sums their accounts. The recording thread makes all
// calls.
#pragma once

#include "record/engine.h"

struct top_engine {
	struct engine engine;
	struct engine *current; // owned; while it is NULL, nothing is sampled
	struct capture_end earlier; // the sum of those that have been retired
};

// It takes `first`. Destroy it as an engine.
struct top_engine *top_engine_create(struct engine *first);
// Stops and destroys the current one, `duration_ns` into the recording.
void top_engine_retire(struct top_engine *top, uint64_t duration_ns);
// Takes `next`, after a retirement.
void top_engine_adopt(struct top_engine *top, struct engine *next);
