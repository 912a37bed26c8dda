// Writes hardware branch stacks, such as Intel's LBR, which give the source and target of a
// thread's last taken branches. They become runs as in an exact trace, but without instruction
// counts. Use it from the recording thread.
#pragma once

#include "record/stacks/stacks.h"

struct taken_branch {
	uint64_t from, to; // at run time, in user space or the kernel
	uint8_t kind; // enum capture_branch_kind; never CAPTURE_BRANCH_NONE
	bool is_indirect, is_mispredicted;
};

struct branch_excerpt {
	uint64_t time_ns;
	const struct taken_branch *branches; // borrowed; oldest first
	size_t count;
	bool is_filtered; // only some kinds were kept, so what lies between two is unknown
	// If this excerpt directly continues the thread's previous one: the target of that one's
	// last branch. Otherwise 0, and `skipped` is how many branches are known to be missing.
	uint64_t continues_at, skipped;
};

struct run_key {
	uint64_t address;
	uint32_t first, from, flags;
};

static inline khint_t run_key_hash(struct run_key key)
{
	return hash_u64(key.address + key.flags + key_pair(key.first, key.from) * 31);
}

static inline bool run_key_equal(struct run_key a, struct run_key b)
{
	return a.address == b.address && a.first == b.first && a.from == b.from &&
	       a.flags == b.flags;
}

DEFINE_KEYED_MAP(run_map, struct run_key, uint32_t, run_key_hash, run_key_equal)

// Start it zeroed but for the first two members. The recorder has one.
struct branch_stacks {
	struct stacks *stacks; // both are borrowed
	struct tasks *tasks;
	uint64_t branches; // written so far
	struct run_map runs;
	VECTOR(uint16_t) words;
	VECTOR(struct taken_branch) scratch; // for callers to gather an excerpt in
};

// Writes one branches record, unless the excerpt has neither branches nor skipped ones.
void branch_stacks_write(struct branch_stacks *store, struct thread *thread,
			 const struct branch_excerpt *excerpt);
void branch_stacks_deinit(struct branch_stacks *store);
