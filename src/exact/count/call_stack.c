#include "exact/count/call_stack.h"

// A coroutine that is never resumed leaves its stack behind.
#define MOST_PARKED 16384
// Searching them all is for switches by longjmp, whose users have few.
#define MOST_SEARCHED 256
// In unknown code, a smaller move of sp is taken to be on the same stack.
#define SAME_STACK MIB(8)

void call_stack_init(struct call_stack *stack, size_t *spare_contexts, bool needs_toggle)
{
	*stack = (struct call_stack){ .needs_toggle = needs_toggle,
				      .pushed = arch_native()->entry_layout.cfa_offset };
	tally_init(&stack->tally, spare_contexts);
	vector_push(&stack->calls, (struct open_call){ .place.context = CAPTURE_ROOT_TRUNCATED });
}

static void drop_parked(struct call_stack *stack)
{
	map_for_each(slot, &stack->parked)
		vector_free(&map_value(&stack->parked, slot));
	parked_map_free(&stack->parked);
}

void call_stack_deinit(struct call_stack *stack)
{
	drop_parked(stack);
	vector_free(&stack->calls);
	tally_deinit(&stack->tally);
}

static void pop_to(struct call_stack *stack, size_t depth)
{
	while (stack->calls.count > depth)
		call_stack_pop(stack);
}

void call_stack_tail_call(struct call_stack *stack, uint32_t arc, uint32_t cfa, uint32_t flags)
{
	uint32_t function = stack->tally.arcs.items[arc].callee;
	// Functions can go on jumping to each other for ever, so each is in such a chain only once.
	for (size_t index = stack->calls.count; --index && stack->calls.items[index].cfa == cfa;) {
		if (stack->calls.items[index].function == function) {
			bool counts = call_stack_collects(stack);
			pop_to(stack, index + 1);
			stack->tally.arcs.items[arc].calls += counts;
			stack->tally.contexts.items[call_stack_top(stack)->place.context].calls +=
				counts;
			return;
		}
	}
	call_stack_push(stack, arc, cfa, flags);
}

// Takes `calls`, and parks the current ones.
static void switch_to(struct call_stack *stack, open_calls calls)
{
	struct call_tally *tally = &stack->tally;
	open_calls old = stack->calls;
	pop_to(stack, 1);
	if (map_count(&stack->parked) == MOST_PARKED)
		drop_parked(stack);
	open_calls *slot = parked_map_put(&stack->parked, vector_last(&old)->cfa);
	vector_free(slot);
	*slot = old;

	stack->calls = calls;
	for (size_t index = 1; index < calls.count; index++) {
		tally_open(tally, calls.items[index].place.arc, tally->now);
		stack->toggles += calls.items[index].flags & CALL_TOGGLES;
	}
}

static void resume(struct call_stack *stack, uint64_t key)
{
	open_calls calls = *parked_map_get(&stack->parked, key);
	parked_map_remove(&stack->parked, key);
	switch_to(stack, calls);
}

void call_stack_restart(struct call_stack *stack, enum capture_root root)
{
	if (stack->calls.count > 1) {
		open_calls none = { 0 };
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

// The depth that is left if one of the calls goes on at `sp`, or 0.
static size_t depth_at(const open_calls *calls, uint32_t sp, uint32_t function)
{
	for (size_t index = calls->count; --index;) {
		const struct open_call *call = &calls->items[index];
		bool is_top = index + 1 == calls->count;
		bool has_left_callee =
			is_top || call[1].flags & CALL_TO_HANDLER || sp - call[1].cfa < SAME_STACK;
		bool fits = function ? call->function == function : call->cfa - sp < SAME_STACK;
		if (fits && has_left_callee && is_above(call->cfa, sp))
			return index + 1;
	}
	return 0;
}

// Changes to the parked stack in which `function` has `sp`, and returns the depth there; or 0.
static size_t resume_holder(struct call_stack *stack, uint32_t sp, uint32_t function)
{
	size_t searched = 0;
	map_for_each(slot, &stack->parked) {
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a slot in use has a value
		open_calls calls = map_value(&stack->parked, slot);
		size_t depth = depth_at(&calls, sp, function);
		// Coroutines run the same functions, so sp has to be near as well.
		if (depth && calls.items[depth - 1].cfa - sp < KIB(16)) {
			resume(stack, map_key(&stack->parked, slot));
			return depth;
		}
		if (++searched == MOST_SEARCHED)
			break;
	}
	return 0;
}

bool call_stack_arrive(struct call_stack *stack, uint32_t sp, uint32_t function)
{
	// A switch of coroutines looks like the return from the call that suspended the other one.
	const open_calls *suspended = parked_map_get(&stack->parked, sp);
	if (suspended && suspended->count > 1) {
		resume(stack, sp);
		call_stack_return(stack, sp);
		return true;
	}
	size_t depth = depth_at(&stack->calls, sp, function);
	if (!depth && function)
		depth = resume_holder(stack, sp, function);
	if (depth)
		pop_to(stack, depth);
	return depth;
}
