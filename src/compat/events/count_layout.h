// ocount's two layouts for the counts of one stretch of time.
#pragma once

#include "compat/events/event.h"
#include "engine/perf/counter.h"

// All of it is borrowed.
struct count_table {
	const struct op_spec *specs; // by the parts' `event`
	struct count_parts parts;
	enum count_split split;
	const char *subject; // what was counted, to follow "for"
	uint64_t elapsed_ns;
	uint64_t realtime_ns; // when an interval ended; 0 if there are no intervals
};

void count_table_put(struct buffer *out, const struct count_table *table);
void count_table_put_brief(struct buffer *out, const struct count_table *table);
