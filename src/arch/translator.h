// Rewrites a program's code into a cache, where it runs as before but logs each branch that it
// takes. This is the part that knows the CPU; like the rest of the table, it is pure.
//
// A unit is the translation of the instructions from one address up to the next unconditional
// branch. Each way out of it has a run id, which the code appends to its thread's log. That one id
// tells where the unit began, how many instructions ran and which branch was taken, and the next
// one tells where that led. The program's stack, flags and red zone are never touched.
//
// The code calls for help with a harmless system call, and then, if that did not stop it, with a
// breakpoint. It can be stopped at any instruction, and turned back into native state.
#pragma once

#include "arch/arch.h"

#define BLOCK_MAX_INSTRUCTIONS 128
#define FRAGMENT_MAX_SIZE KIB(64)

// A thread's log ends at its `base`, give or take: the code looks only now and then, so it may
// write up to TRACE_BUFFER_SLACK bytes more. After those come the thread's slots.
#define TRACE_BUFFER_ALIGNMENT KIB(64) // of `base`
#define TRACE_BUFFER_SLACK KIB(320)
#define SPILL_SLOTS_SIZE KIB(128)

// An indirect branch goes through this table, by the low bits of its target, to a chain of
// landings.
#define LOOKUP_TABLE_ENTRIES 65536
#define LOOKUP_TABLE_SIZE (LOOKUP_TABLE_ENTRIES * sizeof(uint64_t))

// A watch list has a byte for the low bits of each system call's number. Where that is set, the
// code calls for help and does not make the call. It is aligned to its size.
#define TRAP_TABLE_SIZE KIB(64)

// Run-time addresses, all within 2 GiB of each other.
struct cache_layout {
	uint64_t code; // offsets count from here
	uint64_t table; // aligned to its size
	uint64_t lock; // a writable word, held by the thread that is in a restartable sequence
	bool logs_sp; // a call, a return or an indirect jump logs the low half of the new sp too
	uint8_t tuning; // from the translator's choose_tuning()
};

// An instruction, as the translator needs it.
struct decoded {
	struct transfer transfer;
	uint64_t constant; // an address that it computes or holds, or 0
	bool writes_memory; // other than by a push; known only if asked for
	// The CPU's own.
	bool uses_cursor;
	uint8_t modrm_at, scratch, extension_at, extension_bit;
	uint8_t opcode, segment, index_bits;
	bool is_relative, is_address, is_narrow;
	uint16_t pops;
};

enum fragment_kind {
	FRAGMENT_ROUTINES, // at offset 0; the end of every chain of landings
	FRAGMENT_BLOCK,
	FRAGMENT_EXIT_STUB, // stands in for the unit for `native`, and asks for it
	// The rest are doors, by which branches reach that unit. Each ends in a link to it.
	FRAGMENT_INDIRECT_ENTRY, // for indirect branches; it passes those to other targets along
				 // its chain
	FRAGMENT_CALL_ENTRY, // for direct calls
	FRAGMENT_JUMP_ENTRY, // for direct jumps that have to look whether the log is full
};

// All that a piece of the cache is made from, so that it can be made again to find its state.
struct cache_fragment {
	uint64_t native;
	const uint8_t *source; // of a unit
	uint32_t offset;
	uint32_t first_run; // a unit's exits take the ids from here on
	uint32_t chain; // the offset to which a landing passes other targets
	uint16_t source_size;
	uint8_t kind;
	bool is_volatile; // the unit checks that its source is unchanged before it runs any of it
	bool is_aligned; // it does so in aligned reads, of which it needs more
	// If the unit is in a restartable sequence: how far that reaches around `native`; else 0.
	uint16_t rseq_before, rseq_after;
};

struct block_exit {
	uint16_t done; // instructions, with the branch
	uint8_t kind; // enum transfer_kind; TRANSFER_PLAIN where the unit just ends
	bool is_indirect;
	uint8_t via; // enum fragment_kind: what `link` has to lead to
	uint64_t target; // of a direct one
	uint32_t link; // the offset to give to `link`; 0 if it is indirect
};

struct emitted {
	size_t size, exit_count;
	uint32_t entry; // the offset at which the piece is entered
	uint32_t final_link; // the link that ends the piece, or 0
	uint32_t return_link; // if the unit ends in a call: leads to what follows that; else 0
	struct block_exit exits[BLOCK_MAX_INSTRUCTIONS + 1];
};

// What a thread had been doing in the cache.
struct recovery {
	int64_t cursor; // the end of its log, counted from `base`
	unsigned done; // instructions of the piece that it has run, and not logged
	int exit; // the exit that it has taken after those, or -1
	bool is_redirected; // it was in the common piece: recover again, from its new pc
	bool is_trap; // it asked for help
	bool is_stale; // because the unit's source has changed
	bool is_trapped_syscall; // because its next instruction makes such a call
	bool is_in_syscall; // it has entered the program's own, which is the last of `done`
	bool holds_lock;
};

// What a thread runs with in the cache, by run-time addresses.
struct thread_layout {
	uint64_t base; // of its log
	int64_t cursor;
	uint64_t trap_table;
};

struct translator {
	// Picks the sequences that are quickest on the CPUs of a maker: this one's, for NULL.
	uint8_t (*choose_tuning)(const char *maker);
	// False if the bytes are no instruction that we know.
	bool (*decode)(struct code code, uint64_t pc, bool wants_writes, struct decoded *ret);
	// `out` has FRAGMENT_MAX_SIZE bytes. A unit has `count` instructions.
	void (*emit)(const struct cache_layout *cache, const struct cache_fragment *fragment,
		     const struct decoded *instructions, size_t count, uint8_t *out,
		     struct emitted *ret);
	// Changes code that other threads may be running. `code` is our view of the cache. A link
	// that ends its piece costs no jump if it leads to the next.
	void (*link)(uint8_t *code, uint32_t link, uint32_t to);

	// Makes a native state go on in the unit at `offset`. `slots` is our view of the thread's.
	void (*enter)(const struct cache_layout *cache, uint32_t offset,
		      struct thread_layout thread, uint8_t *slots, struct thread_state *state);
	// The reverse, for a state whose pc is in `fragment`. False if that is at no instruction.
	bool (*recover)(const struct cache_layout *cache, const struct cache_fragment *fragment,
			const struct decoded *instructions, size_t count, const uint8_t *slots,
			struct thread_state *state, struct recovery *ret);
	// What we take for ourselves and the program is using in this state or this call, or NULL.
	const char *(*conflict)(const struct thread_state *state, uint64_t syscall_number);
};
