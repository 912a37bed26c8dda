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

static void mark(struct usage *usage, const struct profile *profile)
{
	AUTO_FREE bool *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));
	vector_for_each(entry, &profile->entries)
		stacks[entry->stack] = usage->tasks[entry->task] = true;
	for (size_t id = profile->stacks.count; id--;) {
		stacks[profile->stacks.items[id].parent] |= stacks[id];
		usage->places[profile->stacks.items[id].place] |= stacks[id];
	}
	mark_exact_places(usage->places, &profile->exact);
	for (size_t id = profile->places.count; id--;) {
		usage->places[profile->places.items[id].outer] |= usage->places[id];
		usage->functions[profile->places.items[id].function] |= usage->places[id];
	}
	usage->functions[PROFILE_TRUNCATED] = true;
	for (size_t id = 0; id < profile->functions.count; id++)
		usage->images[profile->functions.items[id].image] |= usage->functions[id];
}

static bool *flags(size_t count, bool value)
{
	return memset(xcalloc(count, sizeof(bool)), value, count);
}

struct usage usage_of(const struct profile *profile)
{
	bool is_whole = profile->selected.samples == profile->facts.all.samples;
	struct usage usage = {
		flags(profile->tasks.count, is_whole),
		flags(profile->places.count, is_whole),
		flags(profile->functions.count, is_whole),
		flags(profile->images.count, is_whole),
	};
	if (!is_whole)
		mark(&usage, profile);
	return usage;
}

void usage_free(struct usage *usage)
{
	free(usage->tasks);
	free(usage->places);
	free(usage->functions);
	free(usage->images);
}
