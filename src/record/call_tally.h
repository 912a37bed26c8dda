// One thread's counts by arc, by function and by calling context. Time is the thread's count of
// instructions, and a function is the frame of its first address. Private to the counting of calls.
#pragma once

#include "record/recorder.h"

// Time while any of several nested activations is open, so that recursion counts once.
struct inclusive {
	uint64_t sum, opened_at;
	uint32_t depth;
};

struct arc {
	uint32_t site, callee; // no site: the callee was found running
	uint32_t total; // the callee's
	uint32_t last_parent, last_context; // most calls are made in the same context as the last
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
};

struct call_tally {
	uint64_t now;
	VECTOR(struct arc) arcs;
	VECTOR(struct function_total) totals;
	VECTOR(struct context) contexts; // the first few are the roots of enum capture_root
	struct id_map arc_ids, total_ids, context_ids;
	size_t *spare_contexts; // shared by all threads
};

void tally_init(struct call_tally *tally, size_t *spare_contexts);
void tally_deinit(struct call_tally *tally);

// These return an index, which is never 0.
uint32_t tally_arc(struct call_tally *tally, uint32_t site, uint32_t callee);
uint32_t tally_find_context(struct call_tally *tally, uint32_t parent, uint32_t function);

static inline uint32_t tally_context(struct call_tally *tally, uint32_t parent, struct arc *arc)
{
	if (arc->last_parent != parent) {
		arc->last_parent = parent;
		arc->last_context = tally_find_context(tally, parent, arc->callee);
	}
	return arc->last_context;
}

static inline void tally_open(struct call_tally *tally, struct arc *arc)
{
	struct inclusive *both[] = { &arc->inclusive, &tally->totals.items[arc->total].inclusive };
	array_for_each(one, both)
		(*one)->opened_at = (*one)->depth++ ? (*one)->opened_at : tally->now;
}

static inline void tally_close(struct call_tally *tally, struct arc *arc)
{
	struct inclusive *both[] = { &arc->inclusive, &tally->totals.items[arc->total].inclusive };
	array_for_each(one, both)
		(*one)->sum += --(*one)->depth ? 0 : tally->now - (*one)->opened_at;
}

// Writes the counts so far for `task`, unless that is 0, and starts again from zero.
void tally_flush(struct call_tally *tally, struct recorder *recorder, uint32_t task);
