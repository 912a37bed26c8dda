#include "record/call_loop.h"

#define GEAR(ending) ((ending) + 1)

// The words of a call through a stub: the call, sp, the stub, sp and the callee.
#define LOOKAHEAD 5

// What changes with every run, apart from the tables so that it can stay in registers.
struct cursor {
	uint64_t now;
	struct open_call *top;
};

// A context has the time taken off as it becomes the innermost, and added as it stops being that.
static inline void switch_context(struct call_tally *tally, uint32_t from, uint32_t to,
				  uint64_t now)
{
	tally->contexts.items[from].instructions += now;
	tally->contexts.items[to].instructions -= now;
}

// Half of all calls can go through a stub, so that gets no frame: the callee's context keeps its
// count.
static inline bool pass_stub(struct call_tally *tally, const struct open_call *top, struct arc *arc,
			     struct context *context, struct run_facts *stub)
{
	if (context->parent != top->context ||
	    (context->stub != arc->callee && context->stub_calls))
		return false;
	context->stub = arc->callee;
	context->stub_instructions = stub->instructions;
	context->stub_calls++;
	stub->count++;
	arc->calls++;
	arc->inclusive.sum += stub->instructions;
	tally->totals.items[arc->total].inclusive.sum += stub->instructions;
	return true;
}

// These return how many words they took, or 0.
static inline size_t call(struct call_tally *tally, struct cursor *at, struct run_facts *all,
			  struct run_facts *from, const uint32_t *word, uint32_t pushed)
{
	struct run_facts *to = &all[word[2]], *stub = NULL;
	uint32_t index = from->arc;
	struct arc *first = &tally->arcs.items[index], *arc = first;
	if (arc->callee != to->callee || !index)
		return 0;
	if (to->flags) {
		if (to->gear != GEAR(ENDS_IN_JUMP))
			return 0;
		stub = to;
		to = &all[word[4]];
		index = arc->onward;
		arc = &tally->arcs.items[index];
		if (arc->callee != to->callee || to->flags || !to->starts_function)
			return 0;
	}
	const struct recent_context *recent = tally_recent(tally, at->top->context, arc->callee);
	if (recent->parent != at->top->context || recent->function != arc->callee)
		return 0;
	struct context *context = &tally->contexts.items[recent->context];
	if (stub && !pass_stub(tally, at->top, first, context, stub))
		return 0;

	from->count++;
	at->now += from->instructions;
	tally->contexts.items[at->top->context].instructions += at->now;
	at->now += stub ? stub->instructions : 0;
	context->instructions -= at->now;
	context->calls++;
	arc->calls++;
	tally_open(tally, arc, at->now);
	*++at->top = (struct open_call){ word[1] + pushed, arc->callee, index, recent->context };
	return stub ? 4 : 2;
}

static inline size_t leave(struct call_tally *tally, struct cursor *at,
			   const struct open_call *bottom, struct run_facts *from,
			   const struct run_facts *to, uint32_t sp)
{
	if (at->top->cfa != sp || to->starts_function || !to->callee || bottom[1].cfa == sp)
		return 0;
	from->count++;
	at->now += from->instructions;
	uint32_t context = at->top->context;
	do
		tally_close(tally, &tally->arcs.items[at->top->arc], at->now);
	while ((--at->top)->cfa == sp);
	switch_context(tally, context, at->top->context, at->now);
	return 2;
}

const uint32_t *count_usual_runs(struct call_stack *stack, struct run_facts *all,
				 const uint32_t *word, const uint32_t *end)
{
	if (end - word <= LOOKAHEAD)
		return word;
	struct call_tally *tally = &stack->tally;
	struct cursor at = { tally->now, call_stack_top(stack) };
	const struct open_call *bottom = stack->calls.items,
			       *last = bottom + stack->calls.capacity - 1;
	uint32_t pushed = stack->pushed;
	tally->contexts.items[at.top->context].instructions -= stack->billed;
	for (end -= LOOKAHEAD; word < end;) {
		struct run_facts *facts = &all[*word];
		if (likely(facts->gear == GEAR(ENDS_PLAINLY))) {
			facts->count++;
			at.now += facts->instructions;
			word++;
			continue;
		}
		size_t taken = 0;
		__builtin_prefetch(word + 512, 0, 0);
		if (facts->gear == GEAR(ENDS_IN_RETURN))
			taken = leave(tally, &at, bottom, facts, &all[word[2]], word[1]);
		else if (facts->gear == GEAR(ENDS_IN_CALL) && at.top < last)
			taken = call(tally, &at, all, facts, word, pushed);
		if (!taken)
			break;
		word += taken;
	}
	tally->contexts.items[at.top->context].instructions += at.now;
	stack->billed = tally->now = at.now;
	stack->calls.count = at.top - bottom + 1;
	return word;
}
