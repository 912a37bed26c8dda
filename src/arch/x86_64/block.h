// A block while it is being translated. block.c copies its instructions, and exit.c emits its
// exits. Private to this folder.
#pragma once

#include "arch/x86_64/assembler.h"

struct block_builder {
	struct assembler *a;
	const struct cache_fragment *fragment;
	struct emitted *emitted;
	const uint8_t *bytes; // of the current instruction
	uint64_t pc;
	unsigned done;
	uint32_t untaken_id; // the run id that an untaken branch has left at the cursor, or 0
};

// The current instruction has taken effect, and was no taken branch.
static inline void mark_executed(struct block_builder *b, const struct decoded *in)
{
	b->a->now.pc = b->pc + in->transfer.length;
	b->a->now.recovery.done = b->done + 1;
}

static inline void advance_cursor(struct assembler *a)
{
	OP(a, 0x4d, 0x8d, 0x5b, 0x04); // lea r11, [r11+4]
}

static inline void put_lock_address(struct assembler *a, uint32_t more)
{
	put_distance(a, (uint32_t)(a->cache->lock - a->cache->code), more);
}

// block.c
void assemble_block(struct assembler *a, const struct cache_fragment *fragment,
		    const struct decoded *instructions, size_t count, struct emitted *ret);

// exit.c
void block_exit_if(struct block_builder *b, const struct decoded *in);
// Exits by an unconditional branch.
void block_exit_by(struct block_builder *b, const struct decoded *in);
// Exits to the instruction after the block's last.
void block_exit_fallthrough(struct block_builder *b);
