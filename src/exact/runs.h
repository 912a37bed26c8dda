// The runs of one address space. A run is a stretch of instructions ended by a taken branch. An
// exact engine reports a thread as a log of 32-bit words. Each word is a run's id, followed by the
// low half of the new stack pointer if the sink wants that and run_has_sp() is true. Use this
// module under the sink's lock.
#pragma once

#include "record/recorder.h"

struct run_origin {
	struct binary *binary; // NULL for generated code
	uint64_t bias;
	struct jit_region region; // of generated code
};

struct code_run {
	uint64_t start, target; // the target of a direct branch
	uint32_t lengths; // the index of its instructions' lengths in struct runs
	uint32_t origin;
	uint16_t count; // of instructions
	uint8_t kind; // enum capture_branch_kind
	bool is_indirect;
	uint64_t time_ns; // on the monotonic clock: when it was first met, which names generated
			  // code
};

struct runs {
	struct recorder *recorder; // borrowed
	VECTOR(struct code_run) all;
	VECTOR(uint8_t) lengths;
	VECTOR(struct run_origin) origins;
	struct id_map empty; // ids plus 1 of the current code's empty runs, by address and kind
	void *sink_data; // the sink's own; see run_sink_ops
};

// A run with no instructions, which marks an event such as a signal or the end of a thread.
static inline struct code_run empty_run(uint64_t address, enum capture_branch_kind kind)
{
	return (struct code_run){ address, .kind = kind,
				  .is_indirect = kind != CAPTURE_BRANCH_NONE };
}

static inline uint64_t empty_run_key(uint64_t address, enum capture_branch_kind kind)
{
	return address * CAPTURE_BRANCH_KINDS + kind;
}

void runs_deinit(struct runs *runs);

// Returns the id. Records which file is mapped at the run's start now, since it may be unmapped by
// the time the run is written.
uint32_t runs_add(struct runs *runs, struct process *process, struct code_run run);
// Returns the id of an empty run, and adds it if it is new.
uint32_t runs_add_empty(struct runs *runs, struct process *process, uint64_t address,
			enum capture_branch_kind kind);

enum capture_branch_kind branch_kind_of(enum transfer_kind kind);

static inline bool run_has_sp(const struct code_run *run)
{
	return run->kind == CAPTURE_BRANCH_CALL || run->is_indirect;
}

// The address of its instruction number `index`, which may be one past the last.
uint64_t run_address(const struct runs *runs, const struct code_run *run, size_t index);

static inline uint64_t run_from(const struct runs *runs, const struct code_run *run)
{
	return run_address(runs, run, run->count ? run->count - 1 : 0);
}

// The capture's frame for an address in the same file as `run`.
uint32_t run_frame(const struct runs *runs, const struct code_run *run, struct process *process,
		   uint64_t address);

enum function_kind {
	FUNCTION_UNKNOWN, // generated code, or the cold part of some function
	FUNCTION_REAL,
	FUNCTION_STUB, // in a PLT
	FUNCTION_RESOLVER, // the part of a PLT that leads to the loader's resolver
};

struct run_function {
	enum function_kind kind;
	uint64_t start, size; // at run time; the size is 0 where nothing bounds it
};

// The function that holds `address`, for counting calls and for --toggle-collect.
struct run_function run_function_at(struct run_origin origin, uint64_t address);

// Patterns for --toggle-collect.
struct function_names {
	const char **items; // borrowed globs, in a VECTOR
	size_t count, capacity;
	bool *has_matched; // borrowed; set once a pattern has matched
};

// Returns whether a pattern matches the function at `address`, by the rule of --function.
bool run_function_matches(struct run_origin origin, uint64_t address,
			  const struct function_names *patterns);
