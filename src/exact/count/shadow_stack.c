#include "exact/count/shadow_stack.h"

// A coroutine that is never resumed leaves its stack behind.
#define MOST_SUSPENDED 16384
// Only a switch by longjmp needs a search, and programs that switch that way have few coroutines.
#define MOST_SEARCHED 256
// In unknown code, a smaller move of sp is taken to be on the same stack.
#define SAME_STACK MIB(8)

void shadow_stack_init(struct shadow_stack *stack, size_t *spare_contexts, bool needs_toggle)
{
	*stack = (struct shadow_stack){ .needs_toggle = needs_toggle,
					.pushed = arch_native()->entry_layout.cfa_offset };
	tally_init(&stack->tally, spare_contexts);
	vector_push(&stack->calls,
		    (struct shadow_frame){ .place.context = CAPTURE_ROOT_TRUNCATED });
}

static void drop_suspended(struct shadow_stack *stack)
{
	map_for_each(slot, &stack->suspended)
		vector_free(&map_value(&stack->suspended, slot));
	suspended_map_free(&stack->suspended);
}

void shadow_stack_deinit(struct shadow_stack *stack)
{
	drop_suspended(stack);
	vector_free(&stack->calls);
	tally_deinit(&stack->tally);
}

static void pop_to(struct shadow_stack *stack, size_t depth)
{
	while (stack->calls.count > depth)
		shadow_stack_pop(stack);
}

void shadow_stack_tail_call(struct shadow_stack *stack, uint32_t arc, uint32_t cfa, uint32_t flags)
{
	uint32_t function = stack->tally.arcs.items[arc].callee;
	// Functions can tail-call each other for ever, so each appears only once in such a chain.
	for (size_t index = stack->calls.count; --index && stack->calls.items[index].cfa == cfa;) {
		if (stack->calls.items[index].function == function) {
			bool counts = shadow_stack_collects(stack);
			pop_to(stack, index + 1);
			stack->tally.arcs.items[arc].calls += counts;
			stack->tally.contexts.items[shadow_stack_top(stack)->place.context].calls +=
				counts;
			return;
		}
	}
	shadow_stack_push(stack, arc, cfa, flags);
}

// Takes ownership of `calls`, and suspends the current ones.
static void switch_to(struct shadow_stack *stack, shadow_frames calls)
{
	struct call_tally *tally = &stack->tally;
	shadow_frames old = stack->calls;
	pop_to(stack, 1);
	if (map_count(&stack->suspended) == MOST_SUSPENDED)
		drop_suspended(stack);
	shadow_frames *slot = suspended_map_put(&stack->suspended, vector_last(&old)->cfa);
	vector_free(slot);
	*slot = old;

	stack->calls = calls;
	for (size_t index = 1; index < calls.count; index++) {
		tally_open(tally, calls.items[index].place.arc, tally->now);
		stack->toggles += calls.items[index].flags & CALL_TOGGLES;
	}
}

static void resume(struct shadow_stack *stack, uint64_t key)
{
	shadow_frames calls = *suspended_map_get(&stack->suspended, key);
	suspended_map_remove(&stack->suspended, key);
	switch_to(stack, calls);
}

void shadow_stack_restart(struct shadow_stack *stack, enum capture_root root)
{
	if (stack->calls.count > 1) {
		shadow_frames none = { 0 };
		vector_resize(&none, 1);
		switch_to(stack, none);
	}
	stack->calls.items[0].place.context = root;
}

// Whether a frame that ends at `cfa` can be the one that has `sp`.
static bool is_above(uint32_t cfa, uint32_t sp)
{
	bool leaves_may_have_no_frame = !arch_native()->entry_layout.cfa_offset;
	return (cfa != sp || leaves_may_have_no_frame) && cfa - sp < MIB(1024);
}

// The stack's depth if one of its calls continues at `sp`, or 0 if none can.
static size_t depth_at(const shadow_frames *calls, uint32_t sp, uint32_t function)
{
	for (size_t index = calls->count; --index;) {
		const struct shadow_frame *call = &calls->items[index];
		bool is_top = index + 1 == calls->count;
		bool has_left_callee =
			is_top || call[1].flags & CALL_TO_HANDLER || sp - call[1].cfa < SAME_STACK;
		bool fits = function ? call->function == function : call->cfa - sp < SAME_STACK;
		if (fits && has_left_callee && is_above(call->cfa, sp))
			return index + 1;
	}
	return 0;
}

// Switches to the suspended stack in which `function` has `sp`, and returns the depth there, or 0.
static size_t resume_owner(struct shadow_stack *stack, uint32_t sp, uint32_t function)
{
	size_t searched = 0;
	map_for_each(slot, &stack->suspended) {
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a slot in use has a value
		shadow_frames calls = map_value(&stack->suspended, slot);
		size_t depth = depth_at(&calls, sp, function);
		// Coroutines run the same functions, so sp has to be near as well.
		if (depth && calls.items[depth - 1].cfa - sp < KIB(16)) {
			resume(stack, map_key(&stack->suspended, slot));
			return depth;
		}
		if (++searched == MOST_SEARCHED)
			break;
	}
	return 0;
}

bool shadow_stack_resync(struct shadow_stack *stack, uint32_t sp, uint32_t function)
{
	// A switch of coroutines looks like the return from the call that suspended the other one.
	const shadow_frames *suspended = suspended_map_get(&stack->suspended, sp);
	if (suspended && suspended->count > 1) {
		resume(stack, sp);
		shadow_stack_return(stack, sp);
		return true;
	}
	size_t depth = depth_at(&stack->calls, sp, function);
	if (!depth && function)
		depth = resume_owner(stack, sp, function);
	if (depth)
		pop_to(stack, depth);
	return depth;
}
