// Joins snapshots of a CPU's ring of last branches into a trace. Its output is always a sequence
// that really ran, and it joins two sequences only if no branch can lie between them. It does no
// I/O. Use it from one thread.
//
// The ring freezes when the counter requests its interrupt, but the counter runs until the
// interrupt arrives. So the last few branches counted between two snapshots may be hidden, that is,
// not in the ring. We assume that these are at most a quarter of the ring, and that every branch in
// the ring was counted.
#pragma once

#include "record/stacks/branch_stacks.h"

#define LBR_MAX_DEPTH 64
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
	struct taken_branch ring[LBR_MAX_DEPTH]; // the latest snapshot
	size_t count; // 0 if the ring may since have been wiped, or have run uncounted
	uint64_t index;
	// The last kept branch's target, or 0 if a gap may follow that branch.
	uint64_t continues_at;
	uint64_t skipped; // since the last branch that was kept
	uint64_t losses; // the joiner's count of losses at the latest snapshot
};

DEFINE_MAP(lbr_threads, struct lbr_thread)

// Start it zeroed but for `depth`, which is at most LBR_MOST_DEPTH.
struct lbr_joiner {
	uint32_t depth;
	bool has_index; // some snapshot had an index other than 0; many CPUs always give 0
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
// Records were lost, so snapshots of any thread may be missing.
void lbr_joiner_lose(struct lbr_joiner *joiner);
// Forgets a thread. Returns how many branches are known to be missing after its last kept one.
uint64_t lbr_joiner_end(struct lbr_joiner *joiner, uint32_t tid);
void lbr_joiner_deinit(struct lbr_joiner *joiner);
