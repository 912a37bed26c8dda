#include "profile/exact/filter.h"

void exact_filter(struct profile *profile, const bool *images, const bool *places)
{
	struct exact_counts *exact = &profile->exact;
	AUTO_FREE bool *kept_at = xcalloc(profile->places.count, sizeof(*kept_at));
	for (size_t i = 1; i < profile->places.count; i++)
		kept_at[i] = (!places || places[i]) &&
			     (!images || images[profile_function_at(profile, i)->image]);
	vector_keep_if(cost, &exact->costs, kept_at[cost->place]);
	vector_keep_if(arc, &exact->arcs, kept_at[arc->site]);
	vector_keep_if(run, &exact->runs, kept_at[run->first]);
	vector_keep_if(branch, &exact->branches, kept_at[branch->from] || kept_at[branch->to]);
	vector_for_each(branch, &exact->branches)
		exact->selected_branches += branch->count;
	exact->by_image = images;
	exact->by_function = places;
}
