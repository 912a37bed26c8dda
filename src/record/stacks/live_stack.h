// The stack of a thread that is standing still, read from its memory as the unwinder asks for it.
// It may have any depth, and span several stacks. A zeroed one is ready.
#pragma once

#include "record/recorder.h"
#include "target/tracer.h"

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

// Where a thread's stack lay when it last had so many frames that copying it is much quicker than
// unwinding it. Zeroed if there was no such time, or unwinding has failed since.
struct stack_span {
	uint64_t top, size;
};

// For a stack from live_stack_of(). If it is still within reach of `span`, this copies all of it
// and returns true: the thread may then run on while the copy is unwound.
bool live_stack_copy(struct live_stack *stack, struct stack_span span, struct raw_stack *raw);
// `stack` is what `raw` was unwound to.
void stack_span_update(struct stack_span *span, const struct raw_stack *raw,
		       const struct recorded_stack *stack);
