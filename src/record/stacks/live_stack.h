// The stack of a stopped or blocked thread, read from its memory on demand while it is unwound. It
// may have any depth, and span several stacks. A zeroed live_stack is ready.
#pragma once

#include "record/recorder.h"
#include "target/ptrace/tracer.h"

struct live_stack {
	struct registers registers;
	pid_t tid;
	struct buffer bytes;
	size_t next_read_size;
};

void live_stack_deinit(struct live_stack *stack);

// For a thread with these registers. The result lasts until the next call.
struct raw_stack live_stack_at(struct live_stack *stack, pid_t tid,
			       const struct registers *registers);
// For a stopped tracee. False if it is dying.
bool live_stack_of(struct live_stack *stack, struct tracee *tracee, struct raw_stack *ret);

// The bounds of a thread's stack, as of the last time that it had so many frames that copying it is
// much quicker than unwinding it. Zeroed if there was no such time, or unwinding has failed since.
struct stack_span {
	uint64_t top, size;
};

// For a stack from live_stack_of(). If sp is still in or near `span`, this copies the whole stack
// and returns true: the thread may then run on while the copy is unwound.
bool live_stack_copy(struct live_stack *stack, struct stack_span span, struct raw_stack *raw);
// `stack` is what `raw` was unwound to.
void stack_span_update(struct stack_span *span, const struct raw_stack *raw,
		       const struct recorded_stack *stack);
