// Writes the translator's code, and keeps track of where the program's state is at each
// instruction. To recover a thread, its piece is written again as far as its pc. Private to this
// folder.
//
// The log's cursor lives in r11, the register that compilers use least, as a negative offset from
// the gs base. The program's own r11 waits in a slot, and is swapped in when an instruction names
// it.
#pragma once

#include "arch/x86_64/transfer.h"

// Offsets in the common piece, which starts with the trap that ends every chain of landings.
#define LOOKUP_ROUTINE 17
#define TRAP_ROUTINE 37
// Each call leaves the address of its own landing in this table among the thread's slots, by the
// low 13 bits of the return address. Its return finds that there, unless another call has taken the
// place.
#define RETURN_TABLE KIB(4)
#define RETURN_TABLE_SIZE KIB(64)
#define COMMIT_SIZE 4 // of the instruction with which a unit starts

// Words after the log. The first sixteen are for the registers, by their encoded numbers.
enum slot {
	SLOT_CURSOR = 16,
	SLOT_ORIGIN, // the offset of the trap that was taken
	SLOT_TRAP_RAX,
	SLOT_TRAP_RCX,
	SLOT_TRAP_R11,
};

enum cursor_place {
	CURSOR_IN_R11,
	CURSOR_IN_SLOT, // and r11 is the program's
	CURSOR_IN_RCX, // and r11 holds the program's rcx
	CURSOR_IN_RCX_REVERSED,
};

// How to get from the real registers to the program's.
struct point {
	uint64_t pc; // unless it is in rax
	bool pc_in_rax;
	uint16_t spilled; // these registers are in their slots
	uint16_t sp_behind; // bytes that a return has yet to pop
	uint8_t cursor;
	bool is_uncommitted; // the log's last word is written, but the cursor has yet to pass it
	bool lock_in_rcx; // it holds the lock if rcx is 0
	bool trap_is_saved;
	struct recovery recovery;
};

struct assembler {
	const struct cache_layout *cache;
	uint8_t *out; // the byte for offset `start`
	uint32_t start, at;
	struct point now;
	uint32_t query; // the offset whose point is wanted
	struct point answer;
	bool has_answer;
};

static inline uint8_t *assembler_byte(const struct assembler *a, uint32_t offset)
{
	return a->out + (offset - a->start);
}

// Appends to the current instruction.
static inline void put(struct assembler *a, const void *bytes, size_t size)
{
	memcpy(assembler_byte(a, a->at), bytes, size);
	a->at += size;
}

static inline void put_u32(struct assembler *a, uint32_t value)
{
	put(a, &value, sizeof(value));
}

static inline void put_u64(struct assembler *a, uint64_t value)
{
	put(a, &value, sizeof(value));
}

// Starts an instruction, before which `now` holds.
static inline void begin(struct assembler *a)
{
	if (unlikely(a->at == a->query)) {
		a->answer = a->now;
		a->has_answer = true;
	}
}

#define PUT(a, ...) \
	put(a, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))
#define OP(a, ...) (begin(a), PUT(a, __VA_ARGS__))

// Ends an instruction with the distance to `offset`; `more` bytes will follow.
static inline void put_distance(struct assembler *a, uint32_t offset, uint32_t more)
{
	put_u32(a, offset - (a->at + 4 + more));
}

// Aims the short jump that ends at `end` here.
static inline void land_here(struct assembler *a, uint32_t end)
{
	*assembler_byte(a, end - 1) = a->at - end;
}

static inline void access_slot(struct assembler *a, uint8_t opcode, unsigned reg, unsigned slot)
{
	OP(a, 0x65, 0x48 | reg >> 3 << 2, opcode, (reg & 7) << 3 | 4, 0x25);
	put_u32(a, LOG_SLACK + slot * sizeof(uint64_t));
}

static inline void store_slot(struct assembler *a, unsigned slot, unsigned reg)
{
	access_slot(a, 0x89, reg, slot);
}

static inline void load_slot(struct assembler *a, unsigned reg, unsigned slot)
{
	access_slot(a, 0x8b, reg, slot);
}

static inline void load_constant(struct assembler *a, unsigned reg, uint64_t value)
{
	OP(a, 0x48 | reg >> 3, 0xb8 | (reg & 7));
	put_u64(a, value);
}

static inline void spill(struct assembler *a, unsigned reg)
{
	store_slot(a, reg, reg);
	a->now.spilled |= 1U << reg;
}

static inline void unspill(struct assembler *a, unsigned reg)
{
	load_slot(a, reg, reg);
	a->now.spilled &= ~(1U << reg);
}

// Calls for help, in the current state. It does not come back.
static inline void trap(struct assembler *a)
{
	uint32_t origin = a->at;
	OP(a, 0x65, 0xc7, 0x04, 0x25); // mov dword gs:[origin], imm32
	put_u32(a, LOG_SLACK + SLOT_ORIGIN * sizeof(uint64_t));
	put_u32(a, origin);
	OP(a, 0xe9);
	put_distance(a, TRAP_ROUTINE, 0);
}

// A jump whose distance can be replaced by one store while it runs. Returns the distance's offset.
static inline uint32_t linked_jump(struct assembler *a, const uint8_t *opcode, size_t size)
{
	while ((a->at + size) % 64 > 60)
		OP(a, 0x90);
	begin(a);
	put(a, opcode, size);
	put_u32(a, 0);
	return a->at - 4;
}

// An indirect branch has logged itself, and left its target in rax.
static inline void expect_indirect_branch(struct assembler *a)
{
	a->now = (struct point){
		.pc_in_rax = true,
		.spilled = 1 << ENCODED_RAX | 1 << ENCODED_RCX,
		.is_uncommitted = true,
		.recovery.exit = -1,
	};
}

static inline void look_up_landing(struct assembler *a)
{
	load_constant(a, ENCODED_RCX, a->cache->table / sizeof(uint64_t));
	OP(a, 0x66, 0x89, 0xc1); // mov cx, ax
	OP(a, 0xff, 0x24, 0xcd, 0, 0, 0, 0); // jmp [rcx*8]
}

// Goes on if the branch wants `native`, and else to the offset `otherwise`.
static inline void land(struct assembler *a, uint64_t native, uint32_t otherwise)
{
	expect_indirect_branch(a);
	load_constant(a, ENCODED_RCX, -native);
	OP(a, 0x48, 0x8d, 0x0c, 0x01); // lea rcx, [rcx+rax]
	OP(a, 0xe3, 5); // jrcxz over the next
	OP(a, 0xe9);
	put_distance(a, otherwise, 0);
	a->now.pc = native;
	a->now.pc_in_rax = false;
	unspill(a, ENCODED_RCX);
	unspill(a, ENCODED_RAX);
}

// unit.c
void assemble_unit(struct assembler *a, const struct piece *piece,
		   const struct decoded *instructions, size_t count, struct emitted *ret);
