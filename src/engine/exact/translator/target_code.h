// Reads and decodes the target's code for the translator. Start from a zeroed struct.
#pragma once

#include "arch/translator.h"
#include "engine/exact/tracer/executor.h"

struct code_range {
	uint64_t start, end;
	bool is_volatile; // it can change without a system call
};

// The critical section of a restartable sequence, as in the kernel's struct rseq_cs.
struct rseq_section {
	uint64_t start, end, abort;
};

struct target_code {
	VECTOR(struct code_range) ranges; // sorted
	bool ranges_are_current;
	VECTOR(struct rseq_section) rseqs;
	uint8_t window[KIB(4)];
	struct code in_window;
};

// The instructions of one block.
struct decoded_block {
	struct decoded instructions[BLOCK_MAX_INSTRUCTIONS];
	size_t count;
	struct span bytes; // valid until the next read
	bool is_volatile;
	// The one that holds the block, or NULL; valid as `bytes` is.
	const struct rseq_section *rseq;
	const char *refusal; // if `count` is 0: why, or NULL if there is no code at the address
};

void target_code_deinit(struct target_code *source);

// Call it before a series of reads.
void target_code_refresh(struct target_code *source, const struct task *task);
// Once the block has some length, it ends before any address for which `is_boundary` is true.
void target_code_read_block(struct target_code *source, pid_t tid, uint64_t address,
			    bool (*is_boundary)(void *context, uint64_t address), void *context,
			    struct decoded_block *ret);
const struct rseq_section *target_code_rseq_at(const struct target_code *source, uint64_t address);

// Call it when the mappings in a range change. Returns whether the range held code.
bool target_code_invalidate(struct target_code *source, uint64_t start, uint64_t end,
			    bool may_add_code);
