#include "profile/exact/sums.h"

void exact_sums_free(struct exact_sums *sums)
{
	key_map_free(&sums->places);
	count_map_free(&sums->costs);
	count_map_free(&sums->totals);
	count_map_free(&sums->arcs);
	count_map_free(&sums->branches);
	count_map_free(&sums->runs);
}

uint32_t exact_sums_place(struct exact_sums *sums, const struct profile *profile, uint32_t place)
{
	struct key key = { profile_real_function(profile, place),
			   profile->places.items[place].address };
	uint32_t *known = key_map_put(&sums->places, key);
	return *known = *known ?: place;
}

void exact_drop_inlined(struct profile *profile)
{
	vector_for_each(stack, &profile->stacks)
		stack->place = profile_outermost(profile, stack->place);
}

struct sorted {
	struct sorted_item {
		struct key key;
		struct count_pair counts;
	} * items; // a VECTOR
	size_t count, capacity;
};

static void sorted_free(struct sorted *sorted)
{
	vector_free(sorted);
}

static int compare_items(const void *left, const void *right)
{
	struct key x = ((const struct sorted_item *)left)->key,
		   y = ((const struct sorted_item *)right)->key;
	return COMPARE(x.a, y.a) ?: COMPARE(x.b, y.b) ?: COMPARE(x.c, y.c);
}

static struct sorted sort_map(const struct count_map *map)
{
	struct sorted sorted = { 0 };
	map_for_each(slot, map)
		vector_push(&sorted,
			    (struct sorted_item){ map_key(map, slot), map_value(map, slot) });
	vector_sort(&sorted, compare_items);
	return sorted;
}

static void fill_calls(const struct exact_sums *sums, struct profile *profile)
{
	struct exact_counts *exact = &profile->exact;
	AUTO(sorted_free) struct sorted costs = sort_map(&sums->costs);
	vector_for_each(item, &costs)
		vector_push(&exact->costs,
			    (struct exact_cost){ item->key.a, item->counts.instructions });

	vector_resize(&exact->functions, profile->functions.count);
	AUTO(sorted_free) struct sorted arcs = sort_map(&sums->arcs);
	vector_for_each(item, &arcs) {
		struct exact_arc arc = { item->key.a, item->key.b, item->counts.times,
					 item->counts.instructions };
		vector_push(&exact->arcs, arc);
		exact->functions.items[profile_real_function(profile, arc.callee)].calls +=
			arc.calls;
	}
	// The parts and clones of a function have a total each. One may call another, so their sum
	// could count an instruction twice. This takes the largest, and the function's row is
	// raised to the total of its contexts if that is larger.
	map_for_each(slot, &sums->totals) {
		uint32_t function = profile_real_function(profile, map_key(&sums->totals, slot).a);
		uint64_t *total = &exact->functions.items[function].total;
		*total = MAX(*total, map_value(&sums->totals, slot).instructions);
	}
	vector_for_each(branch, &exact->branches) {
		const struct count_pair *cost =
			count_map_get(&sums->costs, (struct key){ branch->from });
		if (branch->kind == CAPTURE_BRANCH_CONDITIONAL)
			branch->executions = MAX(cost ? cost->instructions : 0, branch->count);
	}
}

// The index of the first item at or after an address.
static size_t find_address(const struct sorted *sites, uint32_t image, uint64_t address)
{
	const struct sorted_item wanted = { { image, address } };
	return partition_point(i, sites->count, compare_items(&sites->items[i], &wanted) < 0);
}

// A trace does not record a conditional branch that was not taken, so this counts the runs that
// cross it.
static void find_executions(struct profile *profile)
{
	struct exact_counts *exact = &profile->exact;
	const struct profile_place *places = profile->places.items;
	AUTO(sorted_free) struct sorted sites = { 0 };
	vector_for_each(branch, &exact->branches) {
		struct key key = { profile_function_at(profile, branch->from)->image,
				   places[branch->from].address, branch - exact->branches.items };
		if (branch->kind == CAPTURE_BRANCH_CONDITIONAL)
			vector_push(&sites, (struct sorted_item){ key });
	}
	vector_sort(&sites, compare_items);

	// How many more runs cross each site than the one before it, modulo 2^64.
	AUTO_FREE uint64_t *steps = xcalloc(sites.count + 1, sizeof(*steps));
	vector_for_each(run, &exact->runs) {
		uint32_t image = profile_function_at(profile, run->first)->image;
		uint64_t start = places[run->first].address, end = start + run->size;
		if (run->kind == CAPTURE_BRANCH_CONDITIONAL)
			end = places[run->from].address;
		steps[find_address(&sites, image, start)] += run->count;
		steps[find_address(&sites, image, MAX(start, end))] -= run->count;
	}
	uint64_t crossings = 0;
	for (size_t i = 0; i < sites.count; i++) {
		struct exact_branch *branch = &exact->branches.items[sites.items[i].key.c];
		crossings += steps[i];
		branch->executions = branch->count + crossings;
	}
}

void exact_sums_finish(const struct exact_sums *sums, struct profile *profile)
{
	struct exact_counts *exact = &profile->exact;
	AUTO(sorted_free) struct sorted branches = sort_map(&sums->branches);
	vector_for_each(item, &branches)
		vector_push(&exact->branches,
			    (struct exact_branch){ item->key.a, item->key.b, item->key.c,
						   item->counts.times });
	AUTO(sorted_free) struct sorted runs = sort_map(&sums->runs);
	vector_for_each(item, &runs)
		vector_push(&exact->runs,
			    (struct exact_run){ item->key.a, item->key.b, item->key.c >> 32,
						(uint32_t)item->key.c, item->counts.times });
	if (profile_form(profile)->has_calls)
		fill_calls(sums, profile);
	else
		find_executions(profile);
	// The frame of a context is its function's first address, whatever was inlined there.
	if (exact->has_contexts)
		exact_drop_inlined(profile);
}
