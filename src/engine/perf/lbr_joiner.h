// Joins the snapshots of a CPU's ring of last branches into a trace. What it gives is always a
// stretch of what ran, and it joins two stretches only if nothing can lie between them. It does no
// I/O. Use it from one thread.
//
// The ring freezes when the counter asks for its interrupt, but the counter goes on until that
// arrives. So of the branches counted between two snapshots, the last few may be hidden. We assume
// that these are at most a quarter of the ring, and that the ring takes only what is counted.
#pragma once

#include "record/stacks/branch_stacks.h"

#define LBR_MOST_DEPTH 64
#define LBR_NO_INDEX UINT64_MAX

struct lbr_snapshot {
	uint32_t tid, cpu;
	uint64_t counted; // the thread's taken branches on this CPU, so far
	uint64_t index; // the slot of the newest branch
	const struct taken_branch *branches; // oldest first
	size_t count;
};

struct lbr_thread {
	VECTOR(uint64_t) counted; // by CPU, at its latest snapshot there
	struct taken_branch ring[LBR_MOST_DEPTH]; // the latest snapshot
	size_t count; // 0 if the ring may since have been wiped, or have run uncounted
	uint64_t index;
	uint64_t continues_at; // 0 unless all is kept up to the latest interrupt
	uint64_t skipped; // since the last branch that was kept
	uint64_t losses; // the joiner's, at that snapshot
};

DEFINE_MAP(lbr_threads, struct lbr_thread)

// Start it zeroed but for `depth`, which is at most LBR_MOST_DEPTH.
struct lbr_joiner {
	uint32_t depth;
	bool has_index; // many CPUs always give 0
	uint64_t losses;
	struct lbr_threads threads;
};

// A period that leaves room for skid, and some overlap to check.
static inline uint32_t lbr_period(uint32_t depth)
{
	return depth - depth / 4;
}

// Returns the snapshot's new branches, borrowed from it, with no time set.
struct branch_excerpt lbr_joiner_add(struct lbr_joiner *joiner,
				     const struct lbr_snapshot *snapshot);
// The thread was switched in or out, or throttled.
void lbr_joiner_interrupt(struct lbr_joiner *joiner, uint32_t tid);
// Records of any thread may be missing.
void lbr_joiner_lose(struct lbr_joiner *joiner);
// Forgets a thread. Returns how many branches are known to be missing after its last kept one.
uint64_t lbr_joiner_end(struct lbr_joiner *joiner, uint32_t tid);
void lbr_joiner_deinit(struct lbr_joiner *joiner);
