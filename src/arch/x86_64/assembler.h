// Emits the translator's code, and tracks where the program's state is at each instruction. To
// recover a thread's state, its fragment is assembled again. Private to this folder.
//
// The trace buffer's cursor lives in r11, the register that compilers use least, as a negative
// offset from the gs base. The program's own r11 is kept in a spill slot, and is swapped in when an
// instruction names it.
#pragma once

#include "arch/x86_64/transfer.h"

// Offsets in FRAGMENT_ROUTINES, which starts with the trap that ends every lookup chain.
#define RETURN_ROUTINE 17
#define LOOKUP_ROUTINE 20
#define TRAP_ROUTINE 40
// The CPU predicts a return only if it matches a real call, but the program's stack has to hold
// native addresses. So during each real call and return, sp points into this table, which precedes
// the thread's spill slots and is indexed by the low 13 bits of the native return address. The
// return thus reaches the code after its call, unless another call has overwritten the entry.
#define RETURN_TABLE_SIZE KIB(64)
_Static_assert((TRACE_BUFFER_ALIGNMENT | TRACE_BUFFER_SLACK) % RETURN_TABLE_SIZE == 0,
	       "a return finds its entry by replacing the low 16 bits of the table's address");

#define CACHE_LINE 64
#define OPCODE_JUMP 0xe9
#define JUMP_SIZE 5
#define ADVANCE_CURSOR_SIZE 4 // of the instruction with which a block starts

// The words after that table. The first sixteen are for the registers, by their encoded numbers.
enum spill_slot {
	SLOT_CURSOR = 16,
	SLOT_RETURN_TABLE, // its address
	SLOT_TRAP_TABLE, // its address
	SLOT_ORIGIN, // the offset of the trap that was taken
	SLOT_TRAP_RAX,
	SLOT_TRAP_RCX,
	SLOT_TRAP_R11,
};

#define SLOT_OFFSET(slot) (RETURN_TABLE_SIZE + (slot) * sizeof(uint64_t))

// Intel's CPUs take several micro-ops for each of `loop`, `xchg` and `bswap`. AMD's take one, and
// lose more by a taken branch or by a register that passes through memory.
enum cpu_tuning {
	UNTUNED, // for a CPU without BMI2; otherwise as for AMD
	TUNED_FOR_AMD,
	TUNED_FOR_INTEL,
};

enum cursor_place {
	CURSOR_IN_R11,
	CURSOR_IN_SLOT, // and r11 is the program's
	CURSOR_IN_RCX, // and r11 holds the program's rcx
	CURSOR_IN_RCX_REVERSED,
};

// How to get the program's registers from the real ones, at one instruction.
struct state_map {
	uint64_t pc; // unless it is in rax
	bool pc_in_rax;
	uint16_t spilled; // a mask of the registers that are in their spill slots
	uint16_t sp_behind; // bytes that a return has yet to pop
	bool sp_in_rcx;
	uint8_t cursor;
	bool cursor_lags; // the last word is logged, but the cursor has not advanced past it
	bool lock_in_rcx; // the thread holds the rseq lock if rcx is 0
	bool trap_is_saved;
	struct recovery recovery;
};

struct assembler {
	const struct cache_layout *cache;
	uint8_t *out; // the byte for offset `start`
	uint32_t start, at;
	struct state_map now;
	uint32_t query; // the offset whose state map is wanted
	struct state_map answer;
	bool has_answer;
};

static inline bool is_for_intel(const struct assembler *a)
{
	return a->cache->tuning == TUNED_FOR_INTEL;
}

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

// Starts an instruction. `now` describes the state before it.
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

// Makes the short jump that ends at offset `end` lead to the current offset.
static inline void bind_short_jump(struct assembler *a, uint32_t end)
{
	*assembler_byte(a, end - 1) = a->at - end;
}

// Makes the short jump that was just emitted lead back to `offset`.
static inline void bind_short_jump_back(struct assembler *a, uint32_t offset)
{
	*assembler_byte(a, a->at - 1) = offset - a->at;
}

static inline void access_slot(struct assembler *a, uint8_t opcode, unsigned reg, unsigned slot)
{
	OP(a, 0x65, 0x48 | reg >> 3 << 2, opcode, (reg & 7) << 3 | 4, 0x25);
	put_u32(a, TRACE_BUFFER_SLACK + SLOT_OFFSET(slot));
}

static inline void store_slot(struct assembler *a, unsigned slot, unsigned reg)
{
	access_slot(a, 0x89, reg, slot);
}

static inline void load_slot(struct assembler *a, unsigned reg, unsigned slot)
{
	access_slot(a, 0x8b, reg, slot);
}

// Whether an instruction that starts here can have `address` as a relative operand. Libraries are
// mapped just below the cache.
static inline bool is_near(const struct assembler *a, uint64_t address)
{
	return address - (a->cache->code + a->at) + MIB(2047) < 2 * MIB(2047);
}

// Ends an instruction's operand with the distance to `address`; `more` bytes will follow.
static inline void put_near(struct assembler *a, uint64_t address, uint32_t more)
{
	put_distance(a, (uint32_t)(address - a->cache->code), more);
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

static inline void jump(struct assembler *a, uint32_t offset)
{
	OP(a, OPCODE_JUMP);
	put_distance(a, offset, 0);
}

// Traps to the tracer, in the current state. Control does not come back.
static inline void trap(struct assembler *a)
{
	uint32_t origin = a->at;
	OP(a, 0x65, 0xc7, 0x04, 0x25); // mov dword gs:[origin], imm32
	put_u32(a, TRACE_BUFFER_SLACK + SLOT_OFFSET(SLOT_ORIGIN));
	put_u32(a, origin);
	jump(a, TRAP_ROUTINE);
}

// A branch that one store can patch while it runs. Returns the offset of its displacement.
static inline uint32_t linked_branch(struct assembler *a, const uint8_t *opcode, size_t size)
{
	while ((a->at + size - 1) % CACHE_LINE > CACHE_LINE - JUMP_SIZE)
		OP(a, 0x90);
	begin(a);
	put(a, opcode, size);
	put_u32(a, 0);
	return a->at - 4;
}

static inline uint32_t linked_jump(struct assembler *a)
{
	return linked_branch(a, (const uint8_t[]){ OPCODE_JUMP }, 1);
}

// Sonde last read the buffer's cache lines on another CPU, so each store would stall without this.
static inline void prefetch_buffer(struct assembler *a)
{
	OP(a, 0x65, 0x41, 0x0f, 0x0d, 0x8b); // prefetchw gs:[r11+distance]
	put_u32(a, KIB(2));
}

// A comparison would change the flags, so this tests whether the cursor's upper half is zero, which
// means that the buffer is full. It clobbers rcx. The caller binds the final short jump.
static inline void jump_if_full(struct assembler *a)
{
	if (a->cache->tuning != UNTUNED) {
		OP(a, 0xc4, 0xc3, 0xfb, 0xf0, 0xcb, 32); // rorx rcx, r11, 32
	} else {
		OP(a, 0x4c, 0x89, 0xd9); // mov rcx, r11
		OP(a, 0x48, 0x0f, 0xc9); // bswap rcx
	}
	OP(a, 0x67, 0xe3, 0); // jecxz
}

// Emit this first after a real call or return.
static inline void restore_sp(struct assembler *a)
{
	a->now.sp_in_rcx = true;
	OP(a, 0x48, 0x89, 0xcc); // mov rsp, rcx
	a->now.sp_in_rcx = false;
}

// Sets the state in which an indirect branch has been logged, and its target is in rax.
static inline void expect_indirect_branch(struct assembler *a)
{
	a->now = (struct state_map){
		.pc_in_rax = true,
		.spilled = 1 << ENCODED_RAX | 1 << ENCODED_RCX,
		.cursor_lags = true,
		.recovery.exit = -1,
	};
}

static inline void jump_through_lookup_table(struct assembler *a)
{
	load_constant(a, ENCODED_RCX, a->cache->table / sizeof(uint64_t));
	OP(a, 0x66, 0x89, 0xc1); // mov cx, ax
	OP(a, 0xff, 0x24, 0xcd, 0, 0, 0, 0); // jmp [rcx*8]
}

// Falls through if the indirect branch's target is `native`, and else jumps to the offset `miss`.
// Unless the code is tuned for Intel, `miss` must be within reach of a short backward jump.
static inline void compare_target(struct assembler *a, uint64_t native, uint32_t miss)
{
	uint64_t if_wanted = !is_for_intel(a); // what rcx then holds
	if (native <= INT32_MAX) {
		OP(a, 0x48, 0x8d, 0x88); // lea rcx, [rax+imm32]
		put_u32(a, if_wanted - native);
	} else {
		load_constant(a, ENCODED_RCX, if_wanted - native);
		OP(a, 0x48, 0x8d, 0x0c, 0x01); // lea rcx, [rcx+rax]
	}
	if (is_for_intel(a)) {
		OP(a, 0xe3, JUMP_SIZE); // jrcxz over the next
		jump(a, miss);
	} else {
		OP(a, 0xe2, 0); // loop: unlike jrcxz, it is not taken on a match
		bind_short_jump_back(a, miss);
	}
	a->now.pc = native;
	a->now.pc_in_rax = false;
	unspill(a, ENCODED_RCX);
	unspill(a, ENCODED_RAX);
}
