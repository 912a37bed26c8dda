// Finds the callers of the functions that change stacks, or that no call leads to.
#include "runtime/go/thread.h"
#include "unwind/go_frames.h"

// The most that a function which has just moved to the system stack puts there itself.
#define LARGEST_SWITCH_FRAME 80
// The most frames between mcall or morestack and the scheduler.
#define SCHEDULER_DEPTH 8

struct go_step {
	struct go_process *process;
	const struct go_file *file;
	const struct arch *arch;
	struct runtime_stack *stack;
	struct frame_cursor *cursor;
	const struct go_function *function;
	uint64_t pc; // in the file's addresses
	uint64_t sp;
	int32_t frame_size;
};

static enum step_result return_to(const struct go_step *step, uint64_t pc, uint64_t sp)
{
	runtime_return_to(step->stack, step->cursor, pc, sp, 0);
	return STEP_TO_CALLER;
}

// Returns from the function, whose frame is at `sp`.
static enum step_result leave_frame(const struct go_step *step, uint64_t sp)
{
	const struct arch *arch = step->arch;
	struct frame_layout layout = go_standard_layout(arch, step->frame_size);
	uint64_t cfa = sp + layout.cfa_offset, pc;
	bool is_found =
		layout.saved >> arch->ra & 1 ?
			runtime_stack_load(step->stack, cfa + layout.saved_at[arch->ra], &pc) :
			register_get(&step->cursor->registers, arch->ra, &pc);
	if (!is_found || step->frame_size < 0 || pc == step->cursor->registers.pc)
		return STEP_TRUNCATED;
	return return_to(step, pc, cfa);
}

// Whether sp is where the function's frame size says, as it is before a switch and after the
// switch back.
static bool is_on_own_stack(const struct go_step *step, bool switches_back)
{
	struct go_switch_point point = go_switch_point_at(step->file, step->function, step->pc);
	uint64_t base, cfa = step->sp + go_standard_layout(step->arch, step->frame_size).cfa_offset;
	return (switches_back && point.is_back) ||
	       (point.has_cfa &&
		register_get(&step->cursor->registers, point.cfa_register, &base) &&
		base + point.cfa_offset == cfa);
}

static bool stack_of_g_holds(const struct go_g *g, uint64_t address)
{
	return address - g->stack_low < g->stack_high - g->stack_low;
}

static uint64_t g_in_register(const struct go_step *step)
{
	uint64_t g = 0;
	register_get(&step->cursor->registers, step->file->abi->g_register, &g);
	return g;
}

// The thread's state, if it shows that the function has just left a goroutine's stack, or is about
// to. Otherwise the state is not this thread's, or is about another switch.
static const struct go_thread *thread_at_switch(const struct go_step *step)
{
	const struct go_thread *thread = &step->process->thread;
	if (!go_thread_read(step->process, step->stack, g_in_register(step)))
		return NULL;
	bool is_at_switch = thread->g0.saved_sp - step->sp <= LARGEST_SWITCH_FRAME ||
			    step->sp == thread->curg.saved_sp;
	return is_at_switch ? thread : NULL;
}

static bool has_saved_stack(const struct go_thread *thread)
{
	return thread && stack_of_g_holds(&thread->curg, thread->curg.saved_sp);
}

// Whether one of the `depth` frames that lead up to the step's own has this role.
static bool callee_has_role(const struct go_step *step, enum go_role role, size_t depth)
{
	const struct frame_list *list = step->stack->list;
	for (size_t i = 2; i <= MIN(depth + 1, list->frames.count); i++) {
		const struct stack_frame *frame = &list->frames.items[list->frames.count - i];
		if (frame->function)
			return false;
		uint64_t address = frame->native.pc - frame->native.is_return;
		const struct go_special *special =
			go_special_at(&step->file->evidence, address - step->process->base.bias);
		if (special && special->role == role)
			return true;
	}
	return false;
}

static enum step_result add_worker_stack(const struct go_step *step)
{
	struct frame_cursor cursor = { .is_return = true };
	vector_for_each(pc, &step->file->worker_stack) {
		cursor.registers.pc = *pc + step->process->base.bias;
		struct unwind_frame frame = runtime_native_frame(step->stack, &cursor);
		if (!frame.mapping)
			return STEP_TRUNCATED;
		frame_list_add_native(step->stack->list, frame);
	}
	step->process->thread = (struct go_thread){ 0 };
	return STEP_WHOLE;
}

static enum step_result return_to_goroutine(const struct go_step *step)
{
	const struct go_thread *thread = thread_at_switch(step);
	return has_saved_stack(thread) ? leave_frame(step, thread->curg.saved_sp) : STEP_TRUNCATED;
}

// A worker's samples never need a stop, so a stop in a worker must not count as needed either.
static enum step_result leave_systemstack(const struct go_step *step)
{
	if (step->file->worker_stack.count && callee_has_role(step, GO_WORKER_CLOSURE, 1) &&
	    (step->stack->is_stopped || !thread_at_switch(step)))
		return add_worker_stack(step);
	return return_to_goroutine(step);
}

// mcall and morestack never return. They stay on the system stack after the thread has let go of
// the goroutine that called them, and even once it has chosen the next one.
static enum step_result leave_one_way_switch(const struct go_step *step)
{
	if (callee_has_role(step, GO_SCHEDULER, SCHEDULER_DEPTH))
		return STEP_WHOLE;
	const struct go_thread *thread = thread_at_switch(step);
	if (thread && !thread->curg_address && step->file->is_tested_version)
		return STEP_WHOLE;
	if (!has_saved_stack(thread))
		return STEP_TRUNCATED;
	return_to(step, thread->saved_pc, thread->curg.saved_sp);
	// The caller of morestack has no frame yet, so its own return address is in that register.
	if (thread->saved_lr)
		register_set(&step->cursor->registers, step->arch->ra, thread->saved_lr);
	return STEP_TO_CALLER;
}

// The frame has the goroutine's depth, since a call back into Go may move that stack, and changes
// its saved sp.
static enum step_result leave_call_to_c(const struct go_step *step)
{
	if (!step->cursor->is_return)
		return return_to_goroutine(step);
	uint64_t g, depth;
	if (!runtime_stack_load(step->stack, step->sp + step->file->cgo.g_at, &g) ||
	    !runtime_stack_load(step->stack, step->sp + step->file->cgo.depth_at, &depth))
		return STEP_TRUNCATED;
	if (!g) // it was on a system stack already, and the word is its old sp
		return depth - step->sp <= LARGEST_SWITCH_FRAME ? leave_frame(step, depth) :
								  STEP_TRUNCATED;
	const struct go_thread *thread = &step->process->thread;
	if (!go_thread_read(step->process, step->stack, g) || thread->curg_address != g ||
	    !stack_of_g_holds(&thread->curg, thread->curg.stack_high - depth))
		return STEP_TRUNCATED;
	return leave_frame(step, thread->curg.stack_high - depth);
}

// The function has a frame on each stack. The one on the system stack has the return address, and
// the place of the frame of any outer call from C.
static enum step_result leave_call_from_c(const struct go_step *step)
{
	struct go_thread *thread = &step->process->thread;
	if (!go_thread_read(step->process, step->stack, g_in_register(step)) ||
	    !stack_of_g_holds(&thread->curg, step->sp))
		return STEP_TRUNCATED;
	uint64_t sp = thread->callback_sp;
	if (!runtime_stack_load(step->stack, sp + step->file->abi->callback_sp_at,
				&thread->callback_sp))
		return STEP_TRUNCATED;
	return leave_frame(step, sp);
}

// The return address is that of the interrupted instruction. A link register is saved above it.
static enum step_result leave_injected_call(const struct go_step *step)
{
	struct frame_cursor *cursor = step->cursor;
	uint64_t size = step->file->abi->injected_size, lr;
	if (leave_frame(step, step->sp) != STEP_TO_CALLER)
		return STEP_TRUNCATED;
	cursor->is_return = false;
	if (size) {
		if (!runtime_stack_load(step->stack, cursor->registers.value[step->arch->sp], &lr))
			return STEP_TRUNCATED;
		register_set(&cursor->registers, step->arch->ra, lr);
		cursor->registers.value[step->arch->sp] += size;
	}
	return runtime_native_frame(step->stack, cursor).mapping ? STEP_TO_CALLER : STEP_TRUNCATED;
}

// The new thread gets 0 from the system call, and branches past the return of the old one.
static enum step_result leave_clone(const struct go_step *step)
{
	const unsigned result_register = 0;
	uint64_t after_call = go_address_after(step->file, step->function, TRANSFER_SYSCALL);
	uint64_t after_return = go_address_after(step->file, step->function, TRANSFER_RETURN);
	uint64_t result;
	if (!after_call || !after_return)
		return STEP_TRUNCATED;
	if (step->pc >= after_return ||
	    (step->pc >= after_call &&
	     register_get(&step->cursor->registers, result_register, &result) && !result))
		return STEP_WHOLE;
	return leave_frame(step, step->sp);
}

// The child shares the stack, and would overwrite a return address that was left there.
static enum step_result leave_vfork(const struct go_step *step)
{
	uint64_t pc;
	if (step->frame_size >= 0)
		return leave_frame(step, step->sp);
	if (!register_get(&step->cursor->registers, step->file->abi->vfork_register, &pc))
		return STEP_TRUNCATED;
	return return_to(step, pc, step->sp);
}

static const struct {
	enum step_result (*leave)(const struct go_step *step);
	bool switches, switches_back;
} roles[] = {
	[GO_SYSTEMSTACK] = { leave_systemstack, true, true },
	[GO_MCALL] = { leave_one_way_switch, true },
	[GO_MORESTACK] = { leave_one_way_switch, true },
	[GO_CALL_TO_C] = { leave_call_to_c, true, true },
	[GO_CALL_FROM_C] = { leave_call_from_c, true, true },
	[GO_INJECTED] = { leave_injected_call },
	[GO_CLONE] = { leave_clone },
	[GO_VFORK] = { leave_vfork },
};

enum step_result go_step(struct go_process *process, struct runtime_stack *stack,
			 struct frame_cursor *cursor, const struct go_special *special)
{
	const struct go_file *file = go_file_of(&process->base);
	struct go_step step = {
		.process = process,
		.file = file,
		.arch = file->abi->arch,
		.stack = stack,
		.cursor = cursor,
		.function = &special->function,
		.pc = cursor->registers.pc - process->base.bias,
	};
	frame_list_add_native(stack->list, runtime_native_frame(stack, cursor));
	if (!register_get(&cursor->registers, step.arch->sp, &step.sp) ||
	    !go_frame_size(file->table, step.function, step.pc - cursor->is_return,
			   &step.frame_size))
		return STEP_TRUNCATED;
	if (roles[special->role].switches &&
	    is_on_own_stack(&step, roles[special->role].switches_back))
		return leave_frame(&step, step.sp);
	return roles[special->role].leave(&step);
}
