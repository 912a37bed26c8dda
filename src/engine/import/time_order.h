// Puts records in time order. perf empties one CPU's ring after another, and marks the end of each
// such round. No record of round N+2 is older than the newest record of round N, so only two rounds
// need to be held. Use it from one thread.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vector.h"

struct ordered_record {
	uint64_t time_ns;
	size_t offset, size; // in `bytes`, where they stay in order of arrival
};

// Start it zeroed but for the first three members.
struct time_order {
	void (*deliver)(void *context, struct span record);
	void *context;
	uint64_t budget; // of the file; see base/input_budget.h

	struct buffer bytes, spare;
	VECTOR(struct ordered_record) held;
	uint64_t newest_ns, safe_ns;
};

// Copies the record.
void time_order_add(struct time_order *order, uint64_t time_ns, struct span record);
void time_order_end_round(struct time_order *order);
// Delivers all that is still held.
void time_order_finish(struct time_order *order);
void time_order_deinit(struct time_order *order);
