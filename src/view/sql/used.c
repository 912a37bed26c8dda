// Finds the definitions that the selected counts use, so that a database has nothing of what a
// filter left out.
#include "view/sql/fill.h"

static void mark_exact_places(bool *places, const struct exact_counts *exact)
{
	vector_for_each(cost, &exact->costs)
		places[cost->place] = true;
	vector_for_each(arc, &exact->arcs)
		places[arc->site] = places[arc->callee] = true;
	vector_for_each(branch, &exact->branches)
		places[branch->from] = places[branch->to] = true;
	vector_for_each(run, &exact->runs)
		places[run->first] = places[run->from] = true;
}

static void mark(struct sql_used *used, const struct profile *profile)
{
	AUTO_FREE bool *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
	vector_for_each(entry, &profile->entries)
		stacks[entry->stack] = used->tasks[entry->task] = true;
	for (size_t id = profile->stacks.count; id--;) {
		stacks[profile->stacks.items[id].parent] |= stacks[id];
		used->places[profile->stacks.items[id].place] |= stacks[id];
	}
	mark_exact_places(used->places, &profile->exact);
	for (size_t id = profile->places.count; id--;) {
		used->places[profile->places.items[id].outer] |= used->places[id];
		used->functions[profile->places.items[id].function] |= used->places[id];
	}
	used->functions[PROFILE_TRUNCATED] = true;
	for (size_t id = 0; id < profile->functions.count; id++)
		used->images[profile->functions.items[id].image] |= used->functions[id];
}

static bool *flags(size_t count, bool value)
{
	return memset(xcalloc(count, sizeof(bool)), value, count);
}

struct sql_used sql_used_of(const struct profile *profile)
{
	bool is_whole = profile->selected.samples == profile->facts.all.samples;
	struct sql_used used = {
		flags(profile->tasks.count, is_whole),
		flags(profile->places.count, is_whole),
		flags(profile->functions.count, is_whole),
		flags(profile->images.count, is_whole),
	};
	if (!is_whole)
		mark(&used, profile);
	return used;
}

void sql_used_free(struct sql_used *used)
{
	free(used->tasks);
	free(used->places);
	free(used->functions);
	free(used->images);
}
