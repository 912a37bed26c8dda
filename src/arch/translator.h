// The CPU-specific part of the dynamic binary translator. It copies a program's code into a code
// cache, where the code runs as before but logs each branch that it takes. All operations are pure.
//
// The cache holds fragments: translated blocks, and the stubs that connect them. A block covers the
// instructions from one address up to the next unconditional branch. Each of its exits has a run
// id, which the code appends to the thread's trace buffer. That id gives the block's start, the
// number of instructions run and the branch taken, and the next id gives the branch's target. The
// program's stack, flags and red zone are never touched.
//
// The code traps to the tracer with a harmless system call, and if that does not stop it, with a
// breakpoint. A thread can be stopped at any instruction, and its native state recovered.
#pragma once

#include "arch/arch.h"

#define BLOCK_MAX_INSTRUCTIONS 128
#define FRAGMENT_MAX_SIZE KIB(64)

// A trace buffer nominally ends at its `base`. The code checks for a full buffer only now and then,
// so it may write up to TRACE_BUFFER_SLACK bytes more. The thread's spill slots come after those.
#define TRACE_BUFFER_ALIGNMENT KIB(64) // of `base`
#define TRACE_BUFFER_SLACK KIB(320)
#define SPILL_SLOTS_SIZE KIB(128)

// The indirect branch lookup table. The low bits of a branch's target select an entry, which leads
// to a chain of FRAGMENT_INDIRECT_ENTRY stubs.
#define LOOKUP_TABLE_ENTRIES 65536
#define LOOKUP_TABLE_SIZE (LOOKUP_TABLE_ENTRIES * sizeof(uint64_t))

// A system call trap table has a byte for each value of the low 16 bits of a call's number. If the
// byte is set, the code traps to the tracer instead of making the call. It is aligned to its size.
#define TRAP_TABLE_SIZE KIB(64)

// Run-time addresses, all within 2 GiB of each other.
struct cache_layout {
	uint64_t code; // offsets count from here
	uint64_t table; // the lookup table, aligned to its size
	uint64_t lock; // a writable word, held by the thread that is in a restartable sequence
	bool logs_sp; // a call, a return or an indirect jump logs the low half of the new sp too
	uint8_t tuning; // from the translator's choose_tuning()
};

// An instruction, as the translator needs it.
struct decoded {
	struct transfer transfer;
	uint64_t constant; // an address that it computes or holds, or 0
	bool writes_memory; // other than by a push; known only if asked for
	// The rest is private to the CPU's translator.
	bool uses_cursor;
	uint8_t modrm_at, scratch, extension_at, extension_bit;
	uint8_t opcode, segment, index_bits;
	bool is_relative, is_address, is_narrow;
	uint16_t pops;
};

enum fragment_kind {
	FRAGMENT_ROUTINES, // shared routines at offset 0, where every lookup chain ends
	FRAGMENT_BLOCK,
	FRAGMENT_EXIT_STUB, // stands in for the untranslated block at `native`, and traps
	// The rest are entry stubs, through which branches reach a block. Each ends in a link.
	FRAGMENT_INDIRECT_ENTRY, // compares the target, and on a mismatch goes down its chain
	FRAGMENT_CALL_ENTRY, // for direct calls; restores sp, and checks for a full buffer
	FRAGMENT_JUMP_ENTRY, // for backward or far direct jumps; checks for a full buffer
};

// Everything that a fragment is generated from, so that it can be regenerated to recover a state.
struct cache_fragment {
	uint64_t native;
	const uint8_t *source; // a block's original bytes
	uint32_t offset;
	uint32_t first_run; // a block's exits have consecutive run ids, starting with this one
	uint32_t lengths; // the engine's: where a block's instruction lengths are in struct runs
	uint32_t chain; // the offset to which an indirect entry stub passes other targets
	uint16_t source_size;
	uint8_t kind;
	bool is_volatile; // the block checks that its source is unchanged before running it
	bool is_aligned; // that check uses aligned reads, which takes more of them
	// If the block is in a restartable sequence: its extent before and after `native`; else 0.
	uint16_t rseq_before, rseq_after;
};

struct block_exit {
	uint16_t done; // instructions run, including the branch
	uint8_t kind; // enum transfer_kind; TRANSFER_PLAIN if the block falls through
	bool is_indirect;
	uint8_t via; // enum fragment_kind: what `link` has to lead to
	uint64_t target; // of a direct one
	uint32_t link; // the offset of the patchable jump, for link(); 0 if it is indirect
};

struct emitted {
	size_t size, exit_count;
	uint32_t entry; // the offset at which the fragment is entered
	uint32_t final_link; // the link that ends the fragment, or 0
	uint32_t return_link; // if the block ends in a call: the link to the return address; else 0
	struct block_exit exits[BLOCK_MAX_INSTRUCTIONS + 1];
};

// What a stopped thread was doing in the cache.
struct recovery {
	int64_t cursor; // the end of its log, relative to the trace buffer's `base`
	unsigned done; // instructions of the block that it has run but not logged
	int exit; // the exit that it has taken after those, or -1
	bool is_redirected; // it was in the shared routines: recover again, from its new pc
	bool is_trap; // it trapped to the tracer
	bool is_stale; // because the block's source has changed
	bool is_trapped_syscall; // because its next instruction is a call in the trap table
	bool is_in_syscall; // it has entered the program's own system call, the last of `done`
	bool holds_lock;
};

// A thread's own data in the cache, by run-time addresses.
struct thread_layout {
	uint64_t base; // of its trace buffer
	int64_t cursor;
	uint64_t trap_table;
};

struct translator {
	// Picks the instruction sequences that are fastest on a maker's CPUs; NULL means this CPU.
	uint8_t (*choose_tuning)(const char *maker);
	// False if the bytes are no instruction that we know.
	bool (*decode)(struct code code, uint64_t pc, bool wants_writes, struct decoded *ret);
	// `out` has room for FRAGMENT_MAX_SIZE bytes. `instructions` is used only for a block.
	void (*emit)(const struct cache_layout *cache, const struct cache_fragment *fragment,
		     const struct decoded *instructions, size_t count, uint8_t *out,
		     struct emitted *ret);
	// Patches the jump at `link` to lead to `to`, while other threads may be running it. `code`
	// is our mapping of the cache. A jump to the very next fragment becomes a nop.
	void (*link)(uint8_t *code, uint32_t link, uint32_t to);

	// Makes a native state continue in the block at `offset`. `slots` is our mapping of the
	// thread's spill slots.
	void (*enter)(const struct cache_layout *cache, uint32_t offset,
		      struct thread_layout thread, uint8_t *slots, struct thread_state *state);
	// The reverse, for a state whose pc is in `fragment`. False if pc is inside an instruction.
	bool (*recover)(const struct cache_layout *cache, const struct cache_fragment *fragment,
			const struct decoded *instructions, size_t count, const uint8_t *slots,
			struct thread_state *state, struct recovery *ret);
	// Names a CPU feature that the program uses, in this state or by this system call, and that
	// the translator cannot support. NULL if there is none.
	const char *(*conflict)(const struct thread_state *state, uint64_t syscall_number);
};
