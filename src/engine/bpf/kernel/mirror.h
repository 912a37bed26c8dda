// Leaves out of a stack what the engine has already. Most of a stack is the same from one call to
// the next, and a byte costs more in the ring, which another CPU reads, than in a comparison.
//
// Both sides keep a mirror of the stacks that each CPU has sent, with their tops at its end. Only
// bytes are compared, so it does not matter whose stacks they were.
#pragma once

#include "engine/bpf/kernel/output.h"

struct block {
	__u64 words[MIRROR_BLOCK / sizeof(__u64)];
};

struct mirror {
	__u32 agreed; // the engine's has the same in this many blocks at the end
	struct block blocks[MIRROR_BLOCKS + BLOCKS_PER_MASK]; // with slack for the verifier
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct mirror);
} mirrors SEC(".maps");

// Only one program may use it, since another could preempt that one.
INLINE struct mirror *mirror_of_cpu(void)
{
	return bpf_map_lookup_elem(&mirrors, &(__u32){ 0 });
}

INLINE bool blocks_differ(const struct block *a, const struct block *b)
{
	__u64 difference = 0;
#pragma unroll
	for (__u32 i = 0; i < sizeof(a->words) / sizeof(*a->words); i++) {
		difference |= a->words[i] ^ b->words[i];
		barrier_var(difference); // or all words are loaded first, and spilled
	}
	return difference;
}

INLINE void keep_block(struct work *w, const struct block *block, struct block *mirrored)
{
	// A size that the verifier could follow would make each set of changes a path of its own.
	__u32 size = *(volatile __u32 *)&w->size;
	struct block *out = (void *)w->bytes + bounded(size, RECORD_LIMIT);
#pragma unroll
	for (__u32 i = 0; i < sizeof(out->words) / sizeof(*out->words); i++)
		out->words[i] = mirrored->words[i] = block->words[i];
	w->size = size + sizeof(*out);
}

// Appends a mask, and those of its blocks that have changed. They lie at `offset` in the record,
// past its end, and the first is `depth` blocks from the stack's top.
VERIFIED_ONCE int keep_changes(struct work *w, struct mirror *mirror, __u32 offset, __u32 depth)
{
	if (!w || !mirror)
		return 0;
	const struct block *blocks = (void *)w->bytes + bounded(offset, RECORD_LIMIT);
	struct block *mirrored = mirror->blocks + bounded(MIRROR_BLOCKS - depth, MIRROR_BLOCKS);
	__u64 *mask = (void *)w->bytes + bounded(w->size, RECORD_LIMIT);
	w->size += sizeof(*mask);
	*mask = 0;
	for (__u32 i = 0; i < BLOCKS_PER_MASK && i < depth; i++) {
		if (blocks_differ(&blocks[i], &mirrored[i]) || depth - i > mirror->agreed) {
			keep_block(w, &blocks[i], &mirrored[i]);
			*mask |= 1ULL << i;
		}
	}
	return 0;
}

// What a PIECE_STACK_CHANGES takes beside its blocks, at most.
#define CHANGES_OVERHEAD \
	(sizeof(struct syscall_copy) + sizeof(struct stack_changes) + MIRROR_BLOCKS / 8)

// For a stack that is small and resident, as most are. Returns whether it was.
INLINE bool copy_stack_changes(struct work *w, struct mirror *mirror, __u64 start, __u64 size)
{
	const __u32 last_place = RECORD_LIMIT - MIRROR_SIZE;
	__u32 piece_offset = w->size, offset = piece_offset + CHANGES_OVERHEAD;
	if (size > MIRROR_SIZE || offset > last_place)
		return false;
	void *place = w->bytes + bounded(offset, last_place) + -size % MIRROR_BLOCK;
	if (!read_user(place, bounded(size, MIRROR_SIZE), start))
		return false;
	struct stack_changes *changes = next_copy(w);
	*changes = (struct stack_changes){ bpf_get_smp_processor_id(), size };
	w->size += sizeof(struct syscall_copy) + sizeof(*changes);
	__u32 depth = (size + MIRROR_BLOCK - 1) / MIRROR_BLOCK;
	for (__u32 done = 0; done < MIRROR_BLOCKS && done < depth; done += BLOCKS_PER_MASK)
		keep_changes(w, mirror, offset + done * MIRROR_BLOCK, depth - done);
	mirror->agreed = MAX(mirror->agreed, depth);
	struct syscall_copy *piece = (struct syscall_copy *)changes - 1;
	*piece = (struct syscall_copy){ start, w->size - piece_offset - sizeof(*piece),
					PIECE_STACK_CHANGES };
	return true;
}
