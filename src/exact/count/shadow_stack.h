// The shadow stack: the calls that a thread has open. Returns are matched by the stack pointer, so
// that exceptions, longjmp and coroutines end the right calls. Only the low 32 bits of a stack
// address are kept.
#pragma once

#include "exact/count/tally.h"

struct shadow_frame {
	// The value of sp after the return. A tail call has the cfa of the call that it continues.
	uint32_t cfa;
	uint32_t function;
	struct call_place place;
	uint32_t flags;
	uint32_t entry; // the call-cache slot that it used, which may have been evicted since
};

enum {
	CALL_TOGGLES = 1,
	CALL_TO_STUB = 2, // which only leads to the real callee
	CALL_TO_HANDLER = 4,
};

typedef VECTOR(struct shadow_frame) shadow_frames;

DEFINE_MAP(suspended_map, shadow_frames)

struct shadow_stack {
	struct call_tally tally;
	shadow_frames calls; // the first is a sentinel, and has the root context
	struct suspended_map suspended; // coroutines' stacks, by their innermost cfa
	uint64_t charged; // the time up to which instructions have been added to contexts
	unsigned toggles; // how many open calls have CALL_TOGGLES
	bool needs_toggle;
	uint32_t pushed; // how far a call moves sp
};

void shadow_stack_init(struct shadow_stack *stack, size_t *spare_contexts, bool needs_toggle);
void shadow_stack_deinit(struct shadow_stack *stack);

static inline struct shadow_frame *shadow_stack_top(const struct shadow_stack *stack)
{
	return vector_last(&stack->calls);
}

static inline bool shadow_stack_collects(const struct shadow_stack *stack)
{
	return !stack->needs_toggle || stack->toggles;
}

static inline void shadow_stack_charge(struct shadow_stack *stack)
{
	struct call_tally *tally = &stack->tally;
	tally->contexts.items[shadow_stack_top(stack)->place.context].instructions +=
		tally->now - stack->charged;
	stack->charged = tally->now;
}

// The call is counted if its arc has a site.
static inline void shadow_stack_push(struct shadow_stack *stack, uint32_t arc, uint32_t cfa,
				     uint32_t flags)
{
	struct call_tally *tally = &stack->tally;
	shadow_stack_charge(stack);
	const struct counted_arc *taken = &tally->arcs.items[arc];
	uint32_t site = taken->site, callee = taken->callee;
	struct call_cache_key key = { key_pair(site, callee),
				      shadow_stack_top(stack)->place.context };
	uint32_t slot = tally_find_entry(tally, key, (struct plt_stub_cost){ 0 });
	struct call_cache_entry *entry = &tally->call_cache[slot];
	tally_open(tally, arc, tally->now);
	stack->toggles += flags & CALL_TOGGLES;
	entry->calls += site && shadow_stack_collects(stack);
	vector_reserve(&stack->calls, stack->calls.count + 1);
	stack->calls.items[stack->calls.count++] =
		(struct shadow_frame){ cfa, callee, entry->place, flags };
}

static inline void shadow_stack_pop(struct shadow_stack *stack)
{
	const struct shadow_frame *call = shadow_stack_top(stack);
	shadow_stack_charge(stack);
	tally_close(&stack->tally, call->place.arc, stack->tally.now);
	stack->toggles -= call->flags & CALL_TOGGLES;
	stack->calls.count--;
}

// The usual return. False if no open call ends at `sp`.
static inline bool shadow_stack_return(struct shadow_stack *stack, uint32_t sp)
{
	size_t depth = stack->calls.count;
	while (stack->calls.count > 1 && shadow_stack_top(stack)->cfa == sp)
		shadow_stack_pop(stack);
	return stack->calls.count < depth;
}

void shadow_stack_tail_call(struct shadow_stack *stack, uint32_t arc, uint32_t cfa, uint32_t flags);

// For a thread that reached `sp` other than by a usual call or return. `function` is 0 if unknown.
// Pops the abandoned calls, or switches to a suspended stack. False if the stack is unknown.
bool shadow_stack_resync(struct shadow_stack *stack, uint32_t sp, uint32_t function);
// Suspends the open calls, and starts an empty stack.
void shadow_stack_restart(struct shadow_stack *stack, enum capture_root root);
