#include "profile/sum/graph.h"

#include "profile/sum/arcs.h"

struct exact_counts graph_of_samples(const struct profile *profile)
{
	struct exact_counts graph = { 0 };
	AUTO(arcs_free)
	struct arcs arcs = arcs_sum(profile, (struct arc_request){ ARCS_BY_CALL_SITE });
	vector_for_each(arc, &arcs)
		vector_push(&graph.arcs, (struct exact_arc){ arc->site, arc->target,
							     arc->total.samples, arc->inclusive });

	AUTO_FREE uint64_t *costs = xcalloc(profile->places.count, sizeof(*costs));
	vector_for_each(entry, &profile->entries)
		costs[profile->stacks.items[entry->stack].place] +=
			profile_amount(profile, entry->sum);
	for (size_t i = 1; i < profile->places.count; i++) {
		if (costs[i])
			vector_push(&graph.costs, (struct exact_cost){ i, costs[i] });
	}
	return graph;
}
