// A stack as an engine reports it, and the way from there to its native frames. Any thread may call
// these, while nothing changes the process.
#pragma once

#include "record/tasks/tasks.h"

#define RECORDER_MAX_DEPTH 131072

// A contiguous part of a process's memory, as it was at an event.
struct memory_segment {
	uint64_t address;
	struct span bytes;
};

// A thread's state at one moment. All of it is borrowed.
struct raw_stack {
	const struct registers *registers; // in user space; NULL if the thread has none
	struct stack_copy copy;
	// If `copy` has no `fetch` function: other parts of the memory that were copied with it.
	const struct memory_segment *segments;
	size_t segment_count;
	uint64_t later_pc; // of a precise sample: see struct unwind_request
	bool is_foreign; // the thread runs in a mode that sonde cannot unwind, such as 32-bit x86
	bool in_kernel;
	struct span kernel_frames; // 64-bit addresses, innermost first
	struct span user_frames; // a callchain of that form; used if there are no registers
	bool is_partial; // the user part may be absent although the thread had one
	// For runtimes; see struct runtime_stack.
	bool is_stopped;
	uint64_t thread_pointer;
	struct span payload;
};

struct recorded_stack {
	uint32_t id;
	enum capture_root root;
	size_t depth; // frames, the kernel's included
	uint64_t missing; // if it is truncated because the copy lacked a word: that word's address
	uint64_t extent; // see struct unwind_result
	bool needs_stop, uses_stop; // see struct frame_list
};

// What one thread needs to unwind stacks.
struct unwinder {
	const struct binary_set *binaries; // borrowed
	struct unwind_cache *rules;
	struct unwind_frame *frames; // of the latest stack
};

void unwinder_init(struct unwinder *unwinder, const struct binary_set *binaries);
void unwinder_deinit(struct unwinder *unwinder);

// Whether the pc follows a system call instruction. The stack must have registers.
bool raw_stack_is_at_syscall(const struct raw_stack *raw, const struct process *process);
bool raw_stack_has_user_part(const struct raw_stack *raw, const struct process *process);
struct unwind_request raw_stack_request(const struct raw_stack *raw, struct process *process,
					const struct unwinder *unwinder);
// Leaves the native user frames in the unwinder's `frames`.
struct unwind_result raw_stack_unwind(const struct raw_stack *raw, struct process *process,
				      const struct unwinder *unwinder);

// All but the id.
static inline struct recorded_stack recorded_stack_of(struct unwind_result result)
{
	return (struct recorded_stack){
		.root = result.whole ? CAPTURE_ROOT_WHOLE : CAPTURE_ROOT_TRUNCATED,
		.depth = result.depth,
		.missing = result.whole ? 0 : result.missing,
		.extent = result.extent,
	};
}
