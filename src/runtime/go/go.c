#include "runtime/go/go.h"

#include "runtime/go/thread.h"

#define NEARBY KIB(64) // the most that the kernel copies of a stack

static struct runtime *attach(const struct runtime *base)
{
	struct go_process *process = xmalloc(sizeof(*process));
	*process = (struct go_process){ *base };
	return &process->base;
}

static void detach(struct runtime *runtime)
{
	free(runtime);
}

static void describe(const struct runtime *runtime, struct runtime_request *request)
{
	request->go = go_file_of(runtime)->tls;
	if (request->go.tls_offset_at)
		request->go.tls_offset_at += runtime->bias;
}

static const struct go_special *claimed_at(const struct runtime *runtime, uint64_t address)
{
	return go_special_at(&go_file_of(runtime)->claimed, address - runtime->bias);
}

static bool claims(struct runtime *runtime, struct runtime_stack *stack UNUSED, uint64_t address,
		   bool is_generated)
{
	return !is_generated && claimed_at(runtime, address);
}

static enum step_result step(struct runtime *runtime, struct runtime_stack *stack,
			     struct frame_cursor *cursor)
{
	const struct go_special *special =
		claimed_at(runtime, cursor->registers.pc - cursor->is_return);
	return go_step((struct go_process *)runtime, stack, cursor, special);
}

static bool is_on_other_stack(uint64_t address, uint64_t sp)
{
	return address && sp && address - sp > NEARBY;
}

// Whether the unwinder has gone to another stack, or wanted to, as from the vDSO or a signal.
static bool has_left_stack(const struct frame_list *list)
{
	uint64_t sp = 0;
	vector_for_each(frame, &list->frames) {
		if (frame->function)
			continue;
		if (is_on_other_stack(frame->native.sp, sp))
			return true;
		sp = frame->native.sp;
	}
	return is_on_other_stack(list->missing, sp);
}

// Stacks that span two of the thread's are a kind of their own, and a stop in one replaces samples
// in any. It has no extent, so that it does not also replace samples that were merely too deep.
static void complete(struct runtime *runtime, struct runtime_stack *stack)
{
	struct go_thread *thread = &((struct go_process *)runtime)->thread;
	struct frame_list *list = stack->list;
	bool uses_stop = stack->is_stopped && list->whole;
	bool needs_stop = !stack->is_stopped && !list->whole;
	if ((uses_stop || needs_stop) && (thread->was_needed || has_left_stack(list))) {
		list->uses_stop |= uses_stop;
		list->needs_stop |= needs_stop;
		list->extent = 0;
	}
	*thread = (struct go_thread){ 0 };
}

const struct runtime_ops go_runtime = {
	.language = "go",
	.suits_imports = true,
	.probe = go_file_probe,
	.release = go_file_release,
	.attach = attach,
	.detach = detach,
	.request = describe,
	.claims = claims,
	.step = step,
	.complete = complete,
};
