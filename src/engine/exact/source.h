// The target's code, as the translator reads it. A zeroed source is ready.
#pragma once

#include "arch/translator.h"
#include "engine/exact/executor.h"

struct code_range {
	uint64_t start, end;
	bool is_volatile; // it can change without a system call
};

// As in the kernel's struct rseq_cs.
struct sequence {
	uint64_t start, end, abort;
};

struct source {
	VECTOR(struct code_range) ranges; // sorted
	bool ranges_are_current;
	VECTOR(struct sequence) sequences;
	uint8_t window[KIB(4)];
	struct code in_window;
};

// The instructions of one unit.
struct outline {
	struct decoded instructions[UNIT_MAX_INSTRUCTIONS];
	size_t count;
	struct span bytes; // until the next read
	bool is_volatile;
	const struct sequence *sequence; // that it lies in, until the next read; or NULL
	const char *refusal; // with no instructions: why not, or NULL if there is no code
};

void source_deinit(struct source *source);

// Call it before a series of reads.
void source_refresh(struct source *source, const struct task *task);
// Ends the unit before any address for which `is_boundary` holds, once it has some length.
void source_read_unit(struct source *source, pid_t tid, uint64_t address,
		      bool (*is_boundary)(void *context, uint64_t address), void *context,
		      struct outline *ret);
const struct sequence *source_sequence_at(const struct source *source, uint64_t address);

// Returns whether there was code in the range.
bool source_forget(struct source *source, uint64_t start, uint64_t end, bool may_add_code);
