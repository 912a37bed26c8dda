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
