// The scheduler's state of one thread, as it was at the event: from what a BPF program copied, or
// from a stopped thread. It is never read later, since it changes with each switch of stacks.
// Private to this folder.
#pragma once

#include "runtime/go/file.h"

// Zeroed, nothing has been read yet.
struct go_thread {
	uint64_t m;
	uint64_t curg_address; // 0 if the thread has no goroutine
	struct go_g g0, curg;
	uint64_t saved_pc, saved_lr; // of curg
	// Where the frame of the next cgocallback lies on the system stack. It moves up as the walk
	// passes each.
	uint64_t callback_sp;
	bool was_needed; // by this walk
};

struct go_process {
	struct runtime base;
	struct go_thread thread; // of the current walk
};

// Fills in the process's `thread`, unless that has been done. `hint` may be one of its g's.
bool go_thread_read(struct go_process *process, struct runtime_stack *stack, uint64_t hint);

// Adds the frame at the cursor, which is in `special`, and moves the cursor to its caller.
enum step_result go_step(struct go_process *process, struct runtime_stack *stack,
			 struct frame_cursor *cursor, const struct go_special *special);
