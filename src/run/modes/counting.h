// The mode of `stat` and `ocount`: takes the totals of events, and no samples.
#pragma once

#include "engine/perf/counter.h"
#include "run/mode.h"

struct counting_mode {
	struct run_mode mode;
	struct event_specs events;
	struct counter_results counts;
};

extern const struct run_mode_ops counting_ops;

void counting_mode_deinit(struct counting_mode *counting);
