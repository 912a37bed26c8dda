// A unit while it is being translated. unit.c copies its instructions, and exit.c writes its ways
// out. Private to this folder.
#pragma once

#include "arch/x86_64/assembler.h"

struct unit {
	struct assembler *a;
	const struct piece *piece;
	struct emitted *emitted;
	const uint8_t *bytes; // of the current instruction
	uint64_t pc;
	unsigned done;
	uint32_t untaken_id; // what a branch that was not taken has left at the cursor, or 0
};

// The current instruction has taken effect, and was no taken branch.
static inline void pass(struct unit *u, const struct decoded *in)
{
	u->a->now.pc = u->pc + in->transfer.length;
	u->a->now.recovery.done = u->done + 1;
}

static inline void commit(struct assembler *a)
{
	OP(a, 0x4d, 0x8d, 0x5b, 0x04); // lea r11, [r11+4]
}

static inline void put_lock_address(struct assembler *a, uint32_t more)
{
	put_distance(a, (uint32_t)(a->cache->lock - a->cache->code), more);
}

// unit.c
void assemble_unit(struct assembler *a, const struct piece *piece,
		   const struct decoded *instructions, size_t count, struct emitted *ret);

// exit.c
void unit_exit_if(struct unit *u, const struct decoded *in);
// By an unconditional branch.
void unit_exit_by(struct unit *u, const struct decoded *in);
// To the instruction after its last.
void unit_exit_plainly(struct unit *u);
