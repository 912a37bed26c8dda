#include "view/facts/used.h"

static void mark_exact_places(bool *places, const struct exact_counts *exact, enum used_scope scope)
{
	vector_for_each(cost, &exact->costs)
		places[cost->place] = true;
	vector_for_each(arc, &exact->arcs)
		places[arc->site] = places[arc->callee] = true;
	if (scope == USED_BY_STACKS_AND_CALLS)
		return;
	vector_for_each(branch, &exact->branches)
		places[branch->from] = places[branch->to] = true;
	vector_for_each(run, &exact->runs)
		places[run->first] = places[run->from] = true;
}

static void mark(struct used_ids *used, const struct profile *profile, enum used_scope scope)
{
	bool *stacks = used->stacks;
	memset(stacks, true, CAPTURE_ROOT_LIMIT);
	vector_for_each(entry, &profile->entries)
		stacks[entry->stack] = used->tasks[entry->task] = true;
	for (size_t id = profile->stacks.count; id--;) {
		stacks[profile->stacks.items[id].parent] |= stacks[id];
		used->places[profile->stacks.items[id].place] |= stacks[id];
	}
	mark_exact_places(used->places, &profile->exact, scope);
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

struct used_ids used_ids_of(const struct profile *profile, enum used_scope scope)
{
	bool is_whole = scope == USED_OR_NOT;
	struct used_ids used = {
		flags(profile->tasks.count, is_whole),	flags(profile->stacks.count, is_whole),
		flags(profile->places.count, is_whole), flags(profile->functions.count, is_whole),
		flags(profile->images.count, is_whole),
	};
	if (!is_whole)
		mark(&used, profile, scope);
	return used;
}

void used_ids_free(struct used_ids *used)
{
	free(used->tasks);
	free(used->stacks);
	free(used->places);
	free(used->functions);
	free(used->images);
}
