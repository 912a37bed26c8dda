// One thread's counts by arc (a call site and a callee), by function and by calling context. Time
// is the thread's count of instructions, and a function is the frame id of its first address.
//
// To sum durations, the time is subtracted as an activation opens and added as it closes. An
// inclusive sum takes only the outermost of nested activations, so that recursion counts once.
#pragma once

#include "record/recorder.h"

struct counted_arc {
	uint32_t site, callee; // a site of 0: the callee was found running
	uint32_t total; // the callee's index in `totals`
	uint32_t depth; // its open activations, unless it is the `outermost` of the callee
	uint64_t calls, inclusive;
};

struct function_total {
	uint32_t function;
	uint64_t inclusive;
};

// A function's open activations.
struct activations {
	uint32_t depth;
	uint32_t outermost; // the arc by which the outermost was entered
};

struct calling_context {
	uint32_t parent, function, depth;
	uint32_t stack; // its stack id in the capture, or 0 until it is written
	uint64_t calls, instructions;
};

struct call_place {
	uint32_t arc, context;
};

// Each member is a key_pair(), so that a lookup takes two comparisons.
struct call_cache_key {
	uint64_t arc; // the site and the callee
	uint64_t path; // the PLT stub's run id plus 1, or 0; and the caller's context
};

struct plt_stub_cost {
	uint32_t function, instructions;
};

// Caches the arc and context of a call, with the counts not yet added to their tables. A usual call
// thus touches only this cache line.
struct call_cache_entry {
	struct call_cache_key key;
	struct call_place place;
	uint32_t total;
	struct plt_stub_cost stub;
	uint32_t prefetch_slot; // the slot that was used two calls after this one, last time
	uint64_t calls;
	uint64_t time; // spent in activations that were the callee's outermost
} __attribute__((aligned(64)));

static inline uint32_t entry_site(const struct call_cache_entry *entry)
{
	return entry->key.arc >> 32;
}

static inline uint32_t entry_callee(const struct call_cache_entry *entry)
{
	return (uint32_t)entry->key.arc;
}

static inline uint32_t entry_parent(const struct call_cache_entry *entry)
{
	return (uint32_t)entry->key.path;
}

DEFINE_MAP(run_count_map, uint64_t)

struct call_tally {
	uint64_t now;
	VECTOR(struct counted_arc) arcs;
	VECTOR(struct function_total) totals;
	VECTOR(struct activations) activations_of; // indexed like `totals`
	VECTOR(struct calling_context) contexts; // the first few are the roots of enum capture_root
	struct id_map arc_ids, total_ids, context_ids;
	struct run_count_map jumps; // counts of indirect jumps, by the runs at both ends
	struct call_cache_entry *call_cache; // direct-mapped; it grows with the contexts
	size_t cache_mask;
	size_t *spare_contexts; // shared by all threads
};

void tally_init(struct call_tally *tally, size_t *spare_contexts);
void tally_deinit(struct call_tally *tally);

// Returns an index, which is never 0.
uint32_t tally_arc(struct call_tally *tally, uint32_t site, uint32_t callee);

// Adds an entry to the call cache, evicting the one in its slot, and returns that slot.
uint32_t tally_add_entry(struct call_tally *tally, struct call_cache_key key,
			 struct plt_stub_cost stub);

static inline uint32_t tally_cache_slot(const struct call_tally *tally, struct call_cache_key key)
{
	return ((uint32_t)key.path * 5 + (key.arc * 0x9e3779b97f4a7c15 >> 44)) & tally->cache_mask;
}

// Returns the key's slot in the call cache. The next lookup may evict the entry.
static inline uint32_t tally_find_entry(struct call_tally *tally, struct call_cache_key key,
					struct plt_stub_cost stub)
{
	uint32_t slot = tally_cache_slot(tally, key);
	const struct call_cache_entry *entry = &tally->call_cache[slot];
	bool is_hit = entry->key.arc == key.arc && entry->key.path == key.path;
	return likely(is_hit) ? slot : tally_add_entry(tally, key, stub);
}

static inline void tally_jump(struct call_tally *tally, uint32_t from_run, uint32_t to_run)
{
	++*run_count_map_put(&tally->jumps, key_pair(from_run, to_run));
}

static inline void tally_open(struct call_tally *tally, uint32_t arc_index, uint64_t now)
{
	struct counted_arc *arc = &tally->arcs.items[arc_index];
	struct activations *activations = &tally->activations_of.items[arc->total];
	if (!activations->depth++) {
		activations->outermost = arc_index;
		tally->totals.items[arc->total].inclusive -= now;
		arc->inclusive -= now;
	} else if (arc_index != activations->outermost && !arc->depth++) {
		arc->inclusive -= now;
	}
}

static inline void tally_close(struct call_tally *tally, uint32_t arc_index, uint64_t now)
{
	struct counted_arc *arc = &tally->arcs.items[arc_index];
	struct activations *activations = &tally->activations_of.items[arc->total];
	if (!--activations->depth) {
		tally->totals.items[arc->total].inclusive += now;
		arc->inclusive += now;
	} else if (arc_index != activations->outermost && !--arc->depth) {
		arc->inclusive += now;
	}
}

// Writes the counts so far for `task`, unless that is 0, and starts again from zero.
void tally_flush(struct call_tally *tally, struct recorder *recorder, uint32_t task);
