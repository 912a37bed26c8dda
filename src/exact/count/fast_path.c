// This loop's branches mirror the target's, and are mispredicted as often. After each misprediction
// it stalls on any data outside the L1 cache, so a usual call and its return touch only one cache
// line besides those of the runs.

// gcc would gather the fields of an open call in a vector register, which is slower than storing
// each.
#ifndef __clang__
#pragma GCC optimize("no-tree-slp-vectorize")
#endif

#include "exact/count/fast_path.h"

#define ACTIVE(ending) ((ending) + 1)

// The words of a call through a stub: the call, sp, the stub, sp and the callee.
#define LOOKAHEAD 5

// The loop's state, copied out of the tables so that it can stay in registers.
struct fast_path {
	struct call_tally *tally;
	struct run_info *all;
	uint64_t now;
	struct shadow_frame *top;
	const struct shadow_frame *bottom, *last;
	uint32_t pushed;
	uint32_t last_slot, slot_before; // in the call cache, of the latest two calls
};

static ALWAYS_INLINE void count_run(struct fast_path *loop, struct run_info *run)
{
	run->count++;
	loop->now += run->instructions;
}

// `now` is subtracted from a context as it becomes the innermost, and added as it stops being so.
static void switch_context(struct call_tally *tally, uint32_t from, uint32_t to, uint64_t now)
{
	tally->contexts.items[from].instructions += now;
	tally->contexts.items[to].instructions -= now;
}

// A large program's call cache outgrows the CPU's caches, but its calls mostly repeat in the same
// order, so each entry predicts the one that is needed two calls later.
static ALWAYS_INLINE void prefetch_entry(struct fast_path *loop, uint32_t slot)
{
	struct call_cache_entry *call_cache = loop->tally->call_cache;
	__builtin_prefetch(&call_cache[call_cache[slot].prefetch_slot]);
	call_cache[loop->slot_before].prefetch_slot = slot;
	loop->slot_before = loop->last_slot;
	loop->last_slot = slot;
}

static ALWAYS_INLINE void push(struct fast_path *loop, uint32_t slot, uint32_t cfa)
{
	struct call_tally *tally = loop->tally;
	struct call_cache_entry *entry = &tally->call_cache[slot];
	prefetch_entry(loop, slot);
	struct activations *activations = &tally->activations_of.items[entry->total];
	*++loop->top =
		(struct shadow_frame){ cfa, entry_callee(entry), entry->place, .entry = slot };
	entry->calls++;
	if (likely(!activations->depth)) {
		*activations = (struct activations){ 1, entry->place.arc };
		entry->time -= loop->now;
	} else {
		switch_context(tally, entry_parent(entry), entry->place.context, loop->now);
		tally_open(tally, entry->place.arc, loop->now);
	}
}

static ALWAYS_INLINE void pop(struct fast_path *loop)
{
	struct call_tally *tally = loop->tally;
	const struct shadow_frame *call = loop->top--;
	struct call_cache_entry *entry = &tally->call_cache[call->entry];
	if (likely(memcmp(&entry->place, &call->place, sizeof(call->place)) == 0 &&
		   entry_parent(entry) == loop->top->place.context &&
		   tally->activations_of.items[entry->total].depth == 1)) {
		tally->activations_of.items[entry->total].depth = 0;
		entry->time += loop->now;
	} else {
		switch_context(tally, call->place.context, loop->top->place.context, loop->now);
		tally_close(tally, call->place.arc, loop->now);
	}
}

static ALWAYS_INLINE bool is_in_tail_chain(const struct fast_path *loop, uint32_t function)
{
	for (const struct shadow_frame *call = loop->top;
	     call > loop->bottom && call->cfa == loop->top->cfa; call--) {
		if (call->function == function)
			return true;
	}
	return false;
}

static ALWAYS_INLINE bool is_frame_gone(const struct fast_path *loop, uint32_t sp)
{
	return is_tail_call_at(loop->top, sp + loop->pushed);
}

// `run` may be NULL.
static struct plt_stub_cost stub_of(const struct run_info *run)
{
	return run ? (struct plt_stub_cost){ run->callee, run->instructions } :
		     (struct plt_stub_cost){ 0 };
}

// These three return the next word to count, or NULL, having changed nothing, if the slow path is
// needed. `next` is the word of the run after `from`.
static ALWAYS_INLINE const uint32_t *call(struct fast_path *loop, struct run_info *from,
					  const uint32_t *next, uint32_t cfa, bool is_tail)
{
	struct run_info *to = &loop->all[*next], *stub = NULL;
	uint64_t path = loop->top->place.context;
	// Up to half of all calls go through a PLT stub, so the stub gets no shadow frame.
	if (to->flags) {
		if (to->active_ending != ACTIVE(ENDS_IN_JUMP) ||
		    (is_tail && !is_frame_gone(loop, next[1])))
			return NULL;
		stub = to;
		path |= key_pair(*next + 1, 0);
		next += 2;
		to = &loop->all[*next];
		if (!to->starts_function || is_in_plt(to))
			return NULL;
	}
	uint32_t callee = to->callee;
	if (!callee || loop->top == loop->last || (is_tail && is_in_tail_chain(loop, callee)))
		return NULL;
	count_run(loop, from);
	if (stub)
		count_run(loop, stub);
	struct call_cache_key key = { key_pair(from->site, callee), path };
	push(loop, tally_find_entry(loop->tally, key, stub_of(stub)), cfa);
	return next;
}

static ALWAYS_INLINE const uint32_t *leave(struct fast_path *loop, struct run_info *from,
					   const uint32_t *next, uint32_t sp)
{
	const struct run_info *to = &loop->all[*next];
	if (loop->top->cfa != sp || to->starts_function || !to->callee || loop->bottom[1].cfa == sp)
		return NULL;
	count_run(loop, from);
	do
		pop(loop);
	while (loop->top->cfa == sp);
	return next;
}

// `word` holds the id of `from`.
static ALWAYS_INLINE const uint32_t *jump(struct fast_path *loop, struct run_info *from,
					  const uint32_t *word)
{
	bool is_indirect = from->active_ending == ACTIVE(ENDS_IN_JUMP);
	const uint32_t *next = word + 1 + is_indirect;
	const struct run_info *to = &loop->all[*next];
	const struct shadow_frame *top = loop->top;
	if (!to->callee || is_in_plt(from) || top->flags & CALL_TO_STUB)
		return NULL;
	if (to->starts_function && to->function != top->function) {
		if (is_indirect && !is_frame_gone(loop, word[1]))
			return NULL;
		from->is_tail_call = true;
		return call(loop, from, next, top->cfa, true);
	}
	if (is_indirect) {
		if (!stays_in_call(top, to->function, word[1] + loop->pushed))
			return NULL;
		tally_jump(loop->tally, *word, *next);
	}
	count_run(loop, from);
	return next;
}

const uint32_t *count_fast_path(struct shadow_stack *stack, struct run_info *all,
				const uint32_t *word, const uint32_t *end)
{
	if (end - word <= LOOKAHEAD)
		return word;
	struct call_tally *tally = &stack->tally;
	struct fast_path loop = {
		.tally = tally,
		.all = all,
		.now = tally->now,
		.top = shadow_stack_top(stack),
		.bottom = stack->calls.items,
		.last = stack->calls.items + stack->calls.capacity - 1,
		.pushed = stack->pushed,
	};
	tally->contexts.items[loop.top->place.context].instructions -= stack->charged;
	for (end -= LOOKAHEAD; word < end;) {
		struct run_info *from = &all[*word];
		if (likely(from->active_ending == ACTIVE(ENDS_LOCALLY))) {
			count_run(&loop, from);
			word++;
			continue;
		}
		const uint32_t *next = NULL;
		__builtin_prefetch(word + 512, 0, 0);
		if (from->active_ending == ACTIVE(ENDS_IN_RETURN))
			next = leave(&loop, from, word + 2, word[1]);
		else if (from->active_ending == ACTIVE(ENDS_IN_CALL))
			next = call(&loop, from, word + 2, word[1] + loop.pushed, false);
		else if (from->active_ending == ACTIVE(ENDS_IN_JUMP) ||
			 from->active_ending == ACTIVE(ENDS_OUTSIDE))
			next = jump(&loop, from, word);
		if (!next)
			break;
		word = next;
	}
	tally->contexts.items[loop.top->place.context].instructions += loop.now;
	stack->charged = tally->now = loop.now;
	stack->calls.count = loop.top - loop.bottom + 1;
	return word;
}
