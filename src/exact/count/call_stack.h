// The calls that a thread has open. Returns are matched by the stack pointer, so that exceptions,
// longjmp and coroutines end the right ones. Addresses on the stack are known by their low 32 bits.
// Private to the counting of calls.
#pragma once

#include "exact/count/call_tally.h"

struct open_call {
	// sp once it has returned. A tail call has that of the call which it continues.
	uint32_t cfa;
	uint32_t function;
	struct call_place place;
	uint32_t flags;
	uint32_t route; // the slot in which that may still be
};

enum {
	CALL_TOGGLES = 1,
	CALL_TO_STUB = 2, // which only leads to the real callee
	CALL_TO_HANDLER = 4,
};

typedef VECTOR(struct open_call) open_calls;

DEFINE_MAP(parked_map, open_calls)

struct call_stack {
	struct call_tally tally;
	open_calls calls; // the first is no call, and has the root context
	struct parked_map parked; // the stacks of suspended coroutines, by their innermost cfa
	uint64_t billed; // the time up to which contexts have had their instructions
	unsigned toggles; // how many open calls have that set
	bool needs_toggle;
	uint32_t pushed; // how far a call moves sp
};

void call_stack_init(struct call_stack *stack, size_t *spare_contexts, bool needs_toggle);
void call_stack_deinit(struct call_stack *stack);

static inline struct open_call *call_stack_top(const struct call_stack *stack)
{
	return vector_last(&stack->calls);
}

static inline bool call_stack_collects(const struct call_stack *stack)
{
	return !stack->needs_toggle || stack->toggles;
}

static inline void call_stack_bill(struct call_stack *stack)
{
	struct call_tally *tally = &stack->tally;
	tally->contexts.items[call_stack_top(stack)->place.context].instructions +=
		tally->now - stack->billed;
	stack->billed = tally->now;
}

// The call is counted if its arc has a site.
static inline void call_stack_push(struct call_stack *stack, uint32_t arc, uint32_t cfa,
				   uint32_t flags)
{
	struct call_tally *tally = &stack->tally;
	call_stack_bill(stack);
	const struct arc *taken = &tally->arcs.items[arc];
	uint32_t site = taken->site, callee = taken->callee;
	struct route_key key = { key_pair(site, callee), call_stack_top(stack)->place.context };
	uint32_t slot = tally_route(tally, key, (struct stub){ 0 });
	struct route *route = &tally->routes[slot];
	tally_open(tally, arc, tally->now);
	stack->toggles += flags & CALL_TOGGLES;
	route->calls += site && call_stack_collects(stack);
	vector_reserve(&stack->calls, stack->calls.count + 1);
	stack->calls.items[stack->calls.count++] =
		(struct open_call){ cfa, callee, route->place, flags };
}

static inline void call_stack_pop(struct call_stack *stack)
{
	const struct open_call *call = call_stack_top(stack);
	call_stack_bill(stack);
	tally_close(&stack->tally, call->place.arc, stack->tally.now);
	stack->toggles -= call->flags & CALL_TOGGLES;
	stack->calls.count--;
}

// The usual return. False if no open call ends at `sp`.
static inline bool call_stack_return(struct call_stack *stack, uint32_t sp)
{
	size_t depth = stack->calls.count;
	while (stack->calls.count > 1 && call_stack_top(stack)->cfa == sp)
		call_stack_pop(stack);
	return stack->calls.count < depth;
}

void call_stack_tail_call(struct call_stack *stack, uint32_t arc, uint32_t cfa, uint32_t flags);

// The thread has arrived by other means at `sp`, in `function`, which is 0 if unknown. Drops the
// calls that were abandoned, or changes stacks. False if it is on a stack that we have not seen.
bool call_stack_arrive(struct call_stack *stack, uint32_t sp, uint32_t function);
// Parks the open calls, and starts with none.
void call_stack_restart(struct call_stack *stack, enum capture_root root);
