#include "runtime/go/thread.h"

// A failure leaves no mark on the list, since no larger copy of the stack would have the word.
static bool load(struct runtime_stack *stack, uint64_t address, void *word)
{
	return stack->is_stopped ? memory_read(stack->memory, address, word, sizeof(uint64_t)) :
				   stack_load(&stack->copy, address, word);
}

static bool load_g(struct runtime_stack *stack, uint64_t address, struct go_g *ret)
{
	return load(stack, address + offsetof(struct go_g, stack_low), &ret->stack_low) &&
	       load(stack, address + offsetof(struct go_g, stack_high), &ret->stack_high) &&
	       load(stack, address + offsetof(struct go_g, m), &ret->m) &&
	       load(stack, address + offsetof(struct go_g, saved_sp), &ret->saved_sp);
}

// Both g0 and curg must point back to the m, which proves the pointer and the layout.
static bool read_from(struct go_process *process, struct runtime_stack *stack, uint64_t g)
{
	const struct go_file *file = go_file_of(&process->base);
	struct go_thread thread = { .was_needed = true };
	uint64_t g0, *curg = &thread.curg_address;
	if (!g || !load(stack, g + offsetof(struct go_g, m), &thread.m) || !thread.m ||
	    !load(stack, thread.m + GO_M_G0, &g0) || !load_g(stack, g0, &thread.g0) ||
	    thread.g0.m != thread.m || !load(stack, thread.m + file->curg_at, curg))
		return false;
	if (*curg &&
	    !(load_g(stack, *curg, &thread.curg) && go_g_is_current(&thread.curg, thread.m) &&
	      load(stack, *curg + GO_G_SAVED_PC, &thread.saved_pc) &&
	      load(stack, *curg + file->saved_lr_at, &thread.saved_lr)))
		return false;
	thread.callback_sp = thread.g0.saved_sp;
	process->thread = thread;
	return true;
}

static uint64_t g_in_tls(const struct go_process *process, struct runtime_stack *stack)
{
	struct go_request tls = go_file_of(&process->base)->tls;
	uint64_t g, offset = tls.tls_offset;
	if (!stack->thread_pointer)
		return 0;
	if (tls.tls_offset_at) // this word never changes
		offset = memory_u64(stack->memory, process->base.bias + tls.tls_offset_at);
	return offset && load(stack, stack->thread_pointer + offset, &g) ? g : 0;
}

bool go_thread_read(struct go_process *process, struct runtime_stack *stack, uint64_t hint)
{
	uint64_t innermost = 0;
	register_get(stack->request->registers, go_file_of(&process->base)->abi->g_register,
		     &innermost);
	process->thread.was_needed = true;
	return process->thread.m || read_from(process, stack, hint) ||
	       read_from(process, stack, g_in_tls(process, stack)) ||
	       read_from(process, stack, innermost);
}
