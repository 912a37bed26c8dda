#include "runtime/set.h"

#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/python/python.h"
#include "runtime/v8/v8.h"

// How often the stack pointer may stay or move the wrong way, as where a thread changes stacks.
#define MAX_STACK_SWITCHES 64

static const struct runtime_ops *const known_runtimes[] = {
	&go_runtime,
	&python_runtime,
	&hotspot_runtime,
	&v8_runtime,
};

struct runtime_file *runtime_file_create(struct image *image)
{
	array_for_each(ops, known_runtimes) {
		struct runtime_file *file = (*ops)->probe(image);
		if (!file)
			continue;
		file->ops = *ops;
		file->image = image;
		return file;
	}
	return NULL;
}

void runtime_file_destroy(struct runtime_file *file)
{
	if (!file)
		return;
	if (file->ops->release)
		file->ops->release(file);
	free(file->refusal);
	free(file);
}

bool runtime_file_owns(const struct runtime_file *file, const char *name)
{
	return file && !file->refusal && file->ops->owns_function && file->ops->owns_function(name);
}

bool runtime_set_attach(struct runtime_set *set, const struct runtime *base)
{
	runtime_set_for_each(runtime, set) {
		if ((*runtime)->file->ops == base->file->ops && (*runtime)->bias == base->bias)
			return false;
		if ((*runtime)->file == base->file && base->file->ops->remaps_its_code)
			return false;
	}
	if (base->file->refusal || set->count == ARRAY_LEN(set->runtimes))
		return false;
	set->runtimes[set->count++] = base->file->ops->attach(base);
	return true;
}

void runtime_set_clear(struct runtime_set *set)
{
	runtime_set_for_each(runtime, set)
		(*runtime)->file->ops->detach(*runtime);
	set->count = 0;
}

bool runtime_set_request(const struct runtime_set *set, struct runtime_request *ret)
{
	bool is_needed = false;
	memset(ret, 0, sizeof(*ret));
	runtime_set_for_each(runtime, set) {
		const struct runtime_ops *ops = (*runtime)->file->ops;
		if (ops->request)
			ops->request(*runtime, ret);
		is_needed |= ops->request != NULL;
	}
	return is_needed;
}

uint64_t runtime_set_max_lag_ns(const struct runtime_set *set)
{
	uint64_t lag_ns = UINT64_MAX;
	runtime_set_for_each(runtime, set)
		lag_ns = MIN(lag_ns, (*runtime)->file->ops->max_lag_ns ?: UINT64_MAX);
	return lag_ns;
}

struct runtime_walk {
	const struct runtime_set *set;
	struct runtime_stack *stack;
	struct frame_cursor cursor;
};

static struct runtime *claimant(const struct runtime_walk *walk, uint64_t address,
				const struct unwind_mapping *mapping)
{
	runtime_set_for_each(runtime, walk->set) {
		const struct runtime_ops *ops = (*runtime)->file->ops;
		if (mapping && ops->claims &&
		    ops->claims(*runtime, walk->stack, address, mapping->is_generated))
			return *runtime;
	}
	return NULL;
}

static bool is_claimed(void *walk, uint64_t address, const struct unwind_mapping *mapping)
{
	return claimant(walk, address, mapping);
}

// Adds native frames, up to the first that a runtime claims.
static enum step_result step_natively(struct runtime_walk *walk, struct unwind_frame *frames,
				      size_t capacity)
{
	struct runtime_stack *stack = walk->stack;
	struct unwind_request request = *stack->request;
	struct unwind_handover handover = { is_claimed, walk, &stack->copy };
	request.registers = &walk->cursor.registers;
	request.starts_at_return = walk->cursor.is_return;
	request.later_pc = stack->list->frames.count ? 0 : request.later_pc;
	request.stack = stack->copy;
	request.handover = &handover;
	struct unwind_result result = unwind(&request, frames, capacity);
	for (size_t i = 0; i < result.depth - handover.is_reached; i++)
		frame_list_add_native(stack->list, frames[i]);
	stack->list->missing = result.missing;
	stack->list->extent = result.extent == UINT64_MAX ? UINT64_MAX : stack->list->extent;
	if (result.depth)
		register_set(&walk->cursor.registers, request.arch->sp,
			     frames[result.depth - 1].sp);
	if (!handover.is_reached)
		return result.whole ? STEP_WHOLE : STEP_TRUNCATED;
	walk->cursor =
		(struct frame_cursor){ handover.registers, frames[result.depth - 1].is_return };
	return STEP_TO_CALLER;
}

static enum step_result step(struct runtime_walk *walk, struct unwind_frame *frames,
			     size_t capacity)
{
	struct frame_cursor *cursor = &walk->cursor;
	struct unwind_frame frame = runtime_native_frame(walk->stack, cursor);
	struct runtime *runtime = claimant(walk, frame.pc - frame.is_return, frame.mapping);
	if (!runtime)
		return step_natively(walk, frames, capacity);
	// A precise sample's stack is that of a later instruction, which a runtime cannot check.
	uint64_t later_pc = walk->stack->list->frames.count ? 0 : walk->stack->request->later_pc;
	cursor->registers.pc = later_pc ?: frame.pc;
	if (later_pc && later_pc != frame.pc &&
	    claimant(walk, later_pc, runtime_native_frame(walk->stack, cursor).mapping) != runtime)
		return STEP_TRUNCATED;
	return runtime->file->ops->step(runtime, walk->stack, cursor);
}

void runtime_set_walk(const struct runtime_set *set, struct runtime_stack *stack,
		      struct unwind_frame *scratch, size_t capacity)
{
	const struct frame_cursor innermost = { *stack->request->registers };
	struct runtime_walk walk = { set, stack, innermost };
	const uint64_t *sp = &walk.cursor.registers.value[stack->request->arch->sp];
	uint64_t innermost_sp = *sp;
	struct frame_list *list = stack->list;
	*list = (struct frame_list){ .frames = { list->frames.items, 0, list->frames.capacity } };

	enum step_result result = STEP_TO_CALLER;
	for (size_t steps = 0, switches = 0;
	     result == STEP_TO_CALLER && steps < capacity && switches < MAX_STACK_SWITCHES &&
	     list->frames.count < capacity;
	     steps++) {
		uint64_t callee_sp = *sp;
		list->missing = 0;
		result = step(&walk, scratch, capacity - list->frames.count);
		switches += *sp <= callee_sp;
		list->extent = *sp < callee_sp ? UINT64_MAX : list->extent;
	}
	list->whole = result == STEP_WHOLE;
	list->extent = list->extent ?: *sp - innermost_sp;
	if (!list->frames.count)
		frame_list_add_native(list, runtime_native_frame(stack, &innermost));
	runtime_set_for_each(runtime, set) {
		if ((*runtime)->file->ops->complete)
			(*runtime)->file->ops->complete(*runtime, stack);
	}
	list->whole &= list->frames.count <= capacity;
	list->frames.count = MIN(list->frames.count, capacity);
}
