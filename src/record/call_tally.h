// One thread's counts by arc, by function and by calling context. Time is the thread's count of
// instructions, and a function is the frame of its first address. Private to the counting of calls.
#pragma once

#include "record/recorder.h"

// Time while any of several nested activations is open, so that recursion counts once.
struct inclusive {
	uint64_t sum; // less the time at which it was opened, while it is open
	uint32_t depth;
};

struct arc {
	uint32_t site, callee; // no site: the callee was found running
	uint32_t total; // the callee's
	uint32_t onward; // if the callee is a stub: the arc from the same site to where that last
			 // led
	uint64_t calls;
	struct inclusive inclusive;
};

struct function_total {
	uint32_t function;
	struct inclusive inclusive;
};

struct context {
	uint32_t parent, function, depth;
	uint32_t stack; // in the capture, once it is there
	uint64_t calls, instructions;
	// Of those calls, so many came through this stub, whose own context has yet to hear of it.
	uint32_t stub, stub_instructions;
	uint64_t stub_calls;
};

// Most calls are made in one of the contexts in which they were made lately.
struct recent_context {
	uint32_t parent, function, context;
};

struct call_tally {
	uint64_t now;
	VECTOR(struct arc) arcs;
	VECTOR(struct function_total) totals;
	VECTOR(struct context) contexts; // the first few are the roots of enum capture_root
	struct id_map arc_ids, total_ids, context_ids;
	struct recent_context *recent; // by a hash; it grows with the contexts
	size_t recent_mask;
	size_t *spare_contexts; // shared by all threads
};

void tally_init(struct call_tally *tally, size_t *spare_contexts);
void tally_deinit(struct call_tally *tally);

// These return an index, which is never 0.
uint32_t tally_arc(struct call_tally *tally, uint32_t site, uint32_t callee);
uint32_t tally_find_context(struct call_tally *tally, uint32_t parent, uint32_t function);

static inline struct recent_context *tally_recent(const struct call_tally *tally, uint32_t parent,
						  uint32_t function)
{
	return &tally->recent[(parent * 5 + (function * 0x9e3779b1 >> 12)) & tally->recent_mask];
}

static inline uint32_t tally_context(struct call_tally *tally, uint32_t parent, uint32_t function)
{
	const struct recent_context *recent = tally_recent(tally, parent, function);
	if (likely(recent->parent == parent && recent->function == function))
		return recent->context;
	return tally_find_context(tally, parent, function);
}

static inline void tally_open(struct call_tally *tally, struct arc *arc, uint64_t now)
{
	struct inclusive *total = &tally->totals.items[arc->total].inclusive;
	if (!total->depth++)
		total->sum -= now;
	if (!arc->inclusive.depth++)
		arc->inclusive.sum -= now;
}

static inline void tally_close(struct call_tally *tally, struct arc *arc, uint64_t now)
{
	struct inclusive *total = &tally->totals.items[arc->total].inclusive;
	if (!--total->depth)
		total->sum += now;
	if (!--arc->inclusive.depth)
		arc->inclusive.sum += now;
}

// Writes the counts so far for `task`, unless that is 0, and starts again from zero.
void tally_flush(struct call_tally *tally, struct recorder *recorder, uint32_t task);
