#include "profile/sum/graph.h"

#include "profile/sum/walk.h"

struct builder {
	const struct profile *profile;
	struct exact_counts graph;
	struct id_map arcs; // by site and function: an index, plus one
	// How often each is in the current stack.
	VECTOR(uint32_t) open_arcs;
	uint32_t *open_functions;
};

static size_t find_arc(struct builder *b, uint32_t site, uint32_t callee, uint32_t function)
{
	uint32_t *number = id_map_put(&b->arcs, key_pair(site, function));
	if (!*number) {
		vector_push(&b->graph.arcs, (struct exact_arc){ site, callee });
		vector_push(&b->open_arcs, 0);
		*number = b->graph.arcs.count;
	}
	return *number - 1;
}

static void visit(void *context, uint32_t id, const struct sum *total, bool entering)
{
	struct builder *b = context;
	const struct profile *profile = b->profile;
	struct profile_stack stack = profile->stacks.items[id];
	if (id < CAPTURE_ROOT_LIMIT)
		return;
	uint32_t function = profile_real_function(profile, stack.place);
	bool is_outermost = !b->open_functions[function];
	b->open_functions[function] += entering ? 1 : -1;
	if (stack.parent < CAPTURE_ROOT_LIMIT && stack.parent != CAPTURE_ROOT_TRUNCATED)
		return;

	size_t index =
		find_arc(b, profile->stacks.items[stack.parent].place, stack.place, function);
	struct exact_arc *arc = &b->graph.arcs.items[index];
	arc->calls += b->open_arcs.items[index] ? 0 : total->samples;
	arc->inclusive += is_outermost ? profile_amount(profile, *total) : 0;
	b->open_arcs.items[index] += entering ? 1 : -1;
}

struct exact_counts graph_of_samples(const struct profile *profile)
{
	AUTO_FREE uint32_t *open = xcalloc(profile->functions.count, sizeof(*open));
	struct builder b = { profile, .open_functions = open };
	walk_stacks(profile, visit, &b);
	id_map_free(&b.arcs);
	vector_free(&b.open_arcs);

	AUTO_FREE uint64_t *costs = xcalloc(profile->places.count, sizeof(*costs));
	vector_for_each(entry, &profile->entries)
		costs[profile->stacks.items[entry->stack].place] +=
			profile_amount(profile, entry->sum);
	for (size_t i = 1; i < profile->places.count; i++) {
		if (costs[i])
			vector_push(&b.graph.costs, (struct exact_cost){ i, costs[i] });
	}
	return b.graph;
}
