#include "profile/sum/arcs.h"

#include "profile/sum/walk.h"

// One call in a stack. Stacks share their outer calls, as they share their outer frames.
struct stack_call {
	uint32_t arc; // an index plus one, or 0 if the arc is not wanted
	uint32_t outer; // the call that led to the caller, or 0
};

struct arc_builder {
	const struct profile *profile;
	struct arc_request request;
	struct arcs arcs;
	struct id_map numbers; // by caller and callee: the arc's index plus one
	VECTOR(struct stack_call) calls; // item 0 is none
	uint32_t *innermost_call; // by stack
	// How often each is in the current stack. Only the outermost occurrence gets the samples,
	// which makes recursion count once.
	VECTOR(uint32_t) open_arcs;
	uint32_t *open_functions; // NULL unless the arcs are by call site
};

static uint32_t end_at(const struct arc_builder *b, uint32_t place, bool is_real)
{
	if (!place)
		return PROFILE_TRUNCATED;
	uint32_t function = is_real ? profile_real_function(b->profile, place) :
				      b->profile->places.items[place].function;
	return b->request.items ? b->request.items[function] : function;
}

static uint32_t caller_at(const struct arc_builder *b, uint32_t site, bool is_real)
{
	return b->request.ends == ARCS_BY_CALL_SITE ? site : end_at(b, site, is_real);
}

// Returns the arc's index plus one, after adding it if it is new; or 0 if it is not wanted.
static uint32_t find_arc(struct arc_builder *b, uint32_t caller, uint32_t callee, uint32_t site,
			 uint32_t target)
{
	uint32_t only = b->request.only_of;
	if (only && caller != only && callee != only)
		return 0;
	uint32_t *number = id_map_put(&b->numbers, key_pair(caller, callee));
	if (!*number) {
		vector_push(&b->arcs, (struct arc){ caller, callee, site, target });
		vector_push(&b->open_arcs, 0);
		*number = b->arcs.count;
	}
	return *number;
}

// Adds the call that made a stack's innermost frame, and those inlined into that frame.
static void add_frame_calls(struct arc_builder *b, uint32_t id)
{
	const struct profile *profile = b->profile;
	struct profile_stack stack = profile->stacks.items[id];
	bool is_real = b->request.ends != ARCS_BY_FUNCTION;
	uint32_t first = b->calls.count;
	for (uint32_t target = stack.place, outer; target; target = outer) {
		outer = is_real ? 0 : profile->places.items[target].outer;
		uint32_t site = outer ?: profile->stacks.items[stack.parent].place;
		if (!site && stack.parent != CAPTURE_ROOT_TRUNCATED)
			break;
		uint32_t caller = caller_at(b, site, is_real), callee = end_at(b, target, is_real);
		if (b->request.fold_recursion && caller == callee)
			continue;
		uint32_t arc = find_arc(b, caller, callee, site, target);
		vector_push(&b->calls, (struct stack_call){ arc, b->calls.count + 1 });
	}
	b->innermost_call[id] = b->innermost_call[stack.parent];
	if (b->calls.count > first) {
		vector_last(&b->calls)->outer = b->innermost_call[id];
		b->innermost_call[id] = first;
	}
}

static void visit(void *context, uint32_t id, const struct sum *total, bool entering)
{
	struct arc_builder *b = context;
	struct profile_stack stack = b->profile->stacks.items[id];
	if (entering)
		add_frame_calls(b, id);
	bool is_outermost = false;
	if (b->open_functions) {
		uint32_t *open = &b->open_functions[end_at(b, stack.place, true)];
		is_outermost = !*open;
		*open += entering ? 1 : -1;
	}
	for (uint32_t call = b->innermost_call[id]; call != b->innermost_call[stack.parent];
	     call = b->calls.items[call].outer) {
		uint32_t number = b->calls.items[call].arc;
		if (!number)
			continue;
		uint32_t *open = &b->open_arcs.items[number - 1];
		if (!*open && !b->request.max_depth)
			sum_add(&b->arcs.items[number - 1].total, *total);
		if (is_outermost)
			b->arcs.items[number - 1].inclusive += profile_amount(b->profile, *total);
		*open += entering ? 1 : -1;
	}
}

// With `max_depth`, the samples below a call do not all count for it, so each entry is added alone.
static void add_limited_totals(struct arc_builder *b)
{
	AUTO_FREE size_t *last_entry = xcalloc(b->arcs.count + 1, sizeof(*last_entry)); // plus one
	for (size_t i = 0; i < b->profile->entries.count; i++) {
		const struct profile_entry *entry = &b->profile->entries.items[i];
		uint32_t call = b->innermost_call[entry->stack];
		for (uint32_t left = b->request.max_depth; call && left--;
		     call = b->calls.items[call].outer) {
			uint32_t number = b->calls.items[call].arc;
			if (number && last_entry[number] != i + 1)
				sum_add(&b->arcs.items[number - 1].total, entry->sum);
			last_entry[number] = i + 1;
		}
	}
}

static void add_selves(struct arc_builder *b)
{
	b->arcs.selves = xcalloc(b->arcs.count + 1, sizeof(*b->arcs.selves));
	vector_for_each(entry, &b->profile->entries) {
		uint32_t number = b->calls.items[b->innermost_call[entry->stack]].arc;
		if (!number)
			continue;
		sum_add(&b->arcs.selves[number - 1].sum, entry->sum);
		b->arcs.selves[number - 1].calls += entry->calls;
	}
}

static void add_exact_calls(struct arc_builder *b, uint32_t site, uint32_t target, uint64_t calls)
{
	uint32_t number =
		find_arc(b, caller_at(b, site, true), end_at(b, target, true), site, target);
	if (number)
		b->arcs.items[number - 1].calls += calls;
}

struct arcs arcs_sum(const struct profile *profile, struct arc_request request)
{
	struct arc_builder b = { profile, request };
	vector_resize(&b.calls, 1);
	b.innermost_call = xcalloc(profile->stacks.count, sizeof(*b.innermost_call));
	if (request.ends == ARCS_BY_CALL_SITE)
		b.open_functions = xcalloc(profile->functions.count, sizeof(*b.open_functions));
	walk_stacks(profile, visit, &b);
	if (request.max_depth)
		add_limited_totals(&b);
	if (request.with_exact_calls) {
		vector_for_each(arc, &profile->exact.arcs)
			add_exact_calls(&b, arc->site, arc->callee, arc->calls);
		vector_for_each(branch, &profile->exact.branches) {
			if (branch->kind == CAPTURE_BRANCH_CALL)
				add_exact_calls(&b, branch->from, branch->to, branch->count);
		}
	}
	if (request.with_selves)
		add_selves(&b);
	id_map_free(&b.numbers);
	vector_free(&b.calls);
	vector_free(&b.open_arcs);
	free(b.innermost_call);
	free(b.open_functions);
	return b.arcs;
}
