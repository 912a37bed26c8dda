#include "runtime/go/go.h"

#include "runtime/go/thread.h"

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
	request->go = go_file_of((const struct go_process *)runtime)->tls;
	if (request->go.tls_offset_at)
		request->go.tls_offset_at += runtime->bias;
}

static const struct go_special *claimed_at(const struct runtime *runtime, uint64_t address)
{
	const struct go_file *file = go_file_of((const struct go_process *)runtime);
	return go_special_at(&file->claimed, address - runtime->bias);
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

// The stacks that need the scheduler's state are a kind of their own: a stop in one replaces only
// samples in one. It has no extent, so that it does not also replace samples that were too deep.
static void complete(struct runtime *runtime, struct runtime_stack *stack)
{
	struct go_thread *thread = &((struct go_process *)runtime)->thread;
	struct frame_list *list = stack->list;
	if (!thread->was_needed)
		return;
	list->uses_stop |= stack->is_stopped && list->whole;
	list->needs_stop |= !stack->is_stopped && !list->whole;
	list->extent = 0;
	*thread = (struct go_thread){ 0 };
}

const struct runtime_ops go_runtime = {
	.language = "go",
	.probe = go_file_probe,
	.release = go_file_release,
	.attach = attach,
	.detach = detach,
	.request = describe,
	.claims = claims,
	.step = step,
	.complete = complete,
};
