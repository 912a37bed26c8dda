// Rows, trees and arcs of random profiles, against sums made the slow and obvious way.
#include "../unit.h"
#include "profile/sum/arcs.h"
#include "profile/sum/groups.h"
#include "profile/sum/tree.h"

#define FUNCTIONS 9
#define PLACES 30
#define FIRST_FUNCTION (PROFILE_TRUNCATED + 1)

// Few functions in deep stacks, so that there is recursion of every kind.
static struct profile *random_profile(uint64_t seed, size_t stacks, bool one_chain)
{
	struct profile *profile = profile_create();
	vector_resize(&profile->functions, FUNCTIONS);
	for (uint32_t i = 1; i < PLACES; i++) {
		uint32_t function =
			FIRST_FUNCTION + random_below(&seed, FUNCTIONS - FIRST_FUNCTION);
		uint32_t outer = random_below(&seed, 3) ? 0 : i - 1;
		vector_push(&profile->places, (struct profile_place){ function, outer });
	}
	for (uint32_t i = CAPTURE_ROOT_LIMIT; i < stacks; i++) {
		uint32_t parent = one_chain ? i - 1 : 1 + random_below(&seed, i - 1);
		uint32_t place = 1 + random_below(&seed, profile->places.count - 1);
		vector_push(&profile->stacks, (struct profile_stack){ parent, place });
		if (i + 1 < stacks && (one_chain || random_below(&seed, 2)))
			continue;
		struct sum sum = { 1 + random_below(&seed, 9) };
		sum.weight = 1 + random_below(&seed, 1000);
		vector_push(&profile->entries,
			    (struct profile_entry){
				    .stack = i, .sum = sum, .calls = random_below(&seed, 5) });
		sum_add(&profile->selected, sum);
	}
	return profile;
}

static bool holds(const struct profile *profile, uint32_t stack, uint32_t function)
{
	for (; stack; stack = profile->stacks.items[stack].parent) {
		for (uint32_t place = profile->stacks.items[stack].place; place;
		     place = profile->places.items[place].outer) {
			if (profile->places.items[place].function == function)
				return true;
		}
	}
	return false;
}

static struct row slow_row(const struct profile *profile, uint32_t function)
{
	struct row row = { function };
	vector_for_each(entry, &profile->entries) {
		if (profile_leaf(profile, entry->stack)->function == function)
			sum_add(&row.self, entry->sum);
		if (holds(profile, entry->stack, function))
			sum_add(&row.total, entry->sum);
	}
	return row;
}

static void assert_sum_equal(struct sum a, struct sum b)
{
	assert_int_equal(a.samples, b.samples);
	assert_int_equal(a.weight, b.weight);
}

static void check_rows(const struct profile *profile)
{
	AUTO(rows_free) struct rows rows = rows_sum(profile, ROW_FUNCTION);
	rows_sort(&rows, false);
	size_t sampled = 0;
	for (uint32_t function = FIRST_FUNCTION; function < FUNCTIONS; function++)
		sampled += slow_row(profile, function).total.samples > 0;
	assert_int_equal(rows.count, sampled);
	vector_for_each(row, &rows) {
		struct row slow = slow_row(profile, row->item);
		assert_sum_equal(row->self, slow.self);
		assert_sum_equal(row->total, slow.total);
		assert_true(row == rows.items || row[-1].self.weight >= row->self.weight);
	}
}

// Each row's total is its own samples and its children's, and the top rows add up to all.
static void check_tree(const struct profile *profile, bool fold_recursion)
{
	AUTO(tree_free)
	struct tree tree = tree_of_calls(profile, (struct tree_shape){ NULL, fold_recursion });
	AUTO(rows_free) struct rows rows = tree_rows(&tree, 0);
	assert_int_equal(rows.count, tree.nodes.count - 1);
	AUTO_FREE struct sum *below = xcalloc(rows.count + 2, sizeof(*below)); // by depth
	struct sum self[FUNCTIONS] = { 0 };
	for (size_t i = rows.count; i--;) {
		const struct row *row = &rows.items[i];
		sum_add(&below[row->depth + 1], row->self);
		assert_sum_equal(row->total, below[row->depth + 1]);
		below[row->depth + 1] = (struct sum){ 0 };
		sum_add(&below[row->depth], row->total);
		sum_add(&self[row->item], row->self);
		if (fold_recursion && i && row[-1].depth < row->depth)
			assert_int_not_equal(row[-1].item, row->item);
	}
	assert_sum_equal(below[0], profile->selected);
	for (uint32_t function = FIRST_FUNCTION; function < FUNCTIONS; function++)
		assert_sum_equal(self[function], slow_row(profile, function).self);
}

static void check_callers(const struct profile *profile)
{
	AUTO(tree_free) struct tree calls = tree_of_calls(profile, (struct tree_shape){ 0 });
	for (uint32_t function = FIRST_FUNCTION; function < FUNCTIONS; function++) {
		bool marks[FUNCTIONS] = { 0 };
		marks[function] = true;
		AUTO(tree_free) struct tree callers = tree_of_callers(&calls, marks);
		struct row slow = slow_row(profile, function);
		assert_sum_equal(callers.nodes.items[0].total, slow.total);
		if (!slow.total.samples)
			continue;
		assert_int_equal(callers.nodes.items[1].item, function);
		assert_sum_equal(callers.nodes.items[1].self, slow.self);
		assert_sum_equal(callers.nodes.items[1].total, slow.total);
	}
}

// Arcs by caller and callee. A caller may be a place.
struct arc_table {
	struct arc at[PLACES][FUNCTIONS];
	struct arc_self selves[PLACES][FUNCTIONS];
};

// A function in a stack, and the place from which it made the next call.
struct level {
	uint32_t function, place;
};

// Writes out one stack in full, and adds the entry to each arc that it has.
static void add_slowly(struct arc_table *table, const struct profile *profile,
		       const struct profile_entry *entry, struct arc_request request)
{
	VECTOR(struct level) levels = { 0 }; // innermost first
	uint32_t stack = entry->stack;
	for (; stack >= CAPTURE_ROOT_LIMIT; stack = profile->stacks.items[stack].parent) {
		uint32_t innermost = profile->stacks.items[stack].place;
		for (uint32_t id = innermost; id; id = profile->places.items[id].outer) {
			const struct profile_place *place = &profile->places.items[id];
			uint32_t item =
				request.items ? request.items[place->function] : place->function;
			bool is_folded = request.fold_recursion && levels.count &&
					 vector_last(&levels)->function == item;
			if (!is_folded && (request.ends == ARCS_BY_FUNCTION || !place->outer))
				vector_push(&levels, (struct level){ item, innermost });
		}
	}
	if (stack == CAPTURE_ROOT_TRUNCATED)
		vector_push(&levels, (struct level){ PROFILE_TRUNCATED });

	bool by_site = request.ends == ARCS_BY_CALL_SITE;
	bool counted[PLACES][FUNCTIONS] = { 0 }, is_active[FUNCTIONS] = { 0 };
	for (size_t depth = levels.count; depth > 1; depth--) {
		struct level outer = levels.items[depth - 1];
		uint32_t caller = by_site ? outer.place : outer.function;
		uint32_t callee = levels.items[depth - 2].function;
		struct arc *arc = &table->at[caller][callee];
		is_active[outer.function] = true;
		arc->inclusive +=
			by_site && !is_active[callee] ? profile_amount(profile, entry->sum) : 0;
		if (request.max_depth && depth - 1 > request.max_depth)
			continue;
		if (!counted[caller][callee])
			sum_add(&arc->total, entry->sum);
		counted[caller][callee] = true;
		if (depth == 2) {
			sum_add(&table->selves[caller][callee].sum, entry->sum);
			table->selves[caller][callee].calls += entry->calls;
		}
	}
	vector_free(&levels);
}

// `summed` must have the same entries as `profile`, though its stacks may have other ids.
static void check_arcs(const struct profile *summed, const struct profile *profile,
		       struct arc_request request)
{
	AUTO_FREE struct arc_table *table = xcalloc(1, sizeof(*table));
	vector_for_each(entry, &profile->entries)
		add_slowly(table, profile, entry, request);
	request.with_selves = true;
	AUTO(arcs_free) struct arcs arcs = arcs_sum(summed, request);
	vector_for_each(arc, &arcs) {
		struct arc *slow = &table->at[arc->caller][arc->callee];
		struct arc_self *slow_self = &table->selves[arc->caller][arc->callee];
		assert_true(arc->total.samples || request.max_depth);
		assert_true(!request.only_of || arc->caller == request.only_of ||
			    arc->callee == request.only_of);
		assert_sum_equal(arc->total, slow->total);
		assert_sum_equal(arcs.selves[arc - arcs.items].sum, slow_self->sum);
		assert_int_equal(arcs.selves[arc - arcs.items].calls, slow_self->calls);
		assert_int_equal(arc->inclusive, slow->inclusive);
		*slow = (struct arc){ 0 };
	}
	for (uint32_t caller = 0; caller < PLACES; caller++) {
		for (uint32_t callee = 0; callee < FUNCTIONS; callee++) {
			if (!request.only_of || caller == request.only_of ||
			    callee == request.only_of)
				assert_int_equal(table->at[caller][callee].total.samples, 0);
		}
	}
}

static void check_all(const struct profile *profile)
{
	check_rows(profile);
	check_tree(profile, false);
	check_tree(profile, true);
	check_callers(profile);
	for (enum arc_ends ends = 0; ends <= ARCS_BY_CALL_SITE; ends++)
		check_arcs(profile, profile, (struct arc_request){ ends });
}

TEST(recursion_counts_once_in_every_view)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		AUTO(profile_cleanup)
		struct profile *profile = random_profile(seed, 5 + seed, false);
		check_all(profile);
	}
}

static struct arc_request random_request(uint64_t *seed, uint32_t items[FUNCTIONS])
{
	for (uint32_t i = FIRST_FUNCTION; i < FUNCTIONS; i++)
		items[i] = FIRST_FUNCTION + random_below(seed, FUNCTIONS - FIRST_FUNCTION);
	struct arc_request request = { random_below(seed, ARCS_BY_CALL_SITE + 1) };
	request.items = random_below(seed, 2) ? items : NULL;
	request.max_depth = random_below(seed, 2) ? 1 + random_below(seed, 4) : 0;
	if (request.ends != ARCS_BY_CALL_SITE) {
		request.only_of = random_below(seed, 2) ? random_below(seed, FUNCTIONS) : 0;
		request.fold_recursion = random_below(seed, 2);
	}
	return request;
}

TEST(arcs_are_right_for_any_request_and_any_group_of_entries)
{
	for (uint64_t round = 0, seed = 1; round < 2000; round++) {
		AUTO(profile_cleanup)
		struct profile *profile = random_profile(round, 5 + round / 8, false);
		uint32_t items[FUNCTIONS] = { 0 };
		struct arc_request request = random_request(&seed, items);
		check_arcs(profile, profile, request);

		AUTO_FREE uint32_t *chosen = xcalloc(profile->entries.count, sizeof(*chosen));
		size_t count = 0;
		for (size_t i = profile->entries.count; i--;) {
			if (random_below(&seed, 2))
				chosen[count++] = i;
		}
		AUTO(group_free) struct profile group = group_extract(profile, chosen, count);
		size_t left = count;
		vector_keep_if(entry, &profile->entries,
			       left && entry == &profile->entries.items[chosen[left - 1]] &&
				       left--);
		check_arcs(&group, profile, request);
	}
}

TEST(a_very_deep_stack_does_not_overflow_the_c_stack)
{
	AUTO(profile_cleanup) struct profile *profile = random_profile(1, 200000, true);
	check_all(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recursion_counts_once_in_every_view),
		cmocka_unit_test(arcs_are_right_for_any_request_and_any_group_of_entries),
		cmocka_unit_test(a_very_deep_stack_does_not_overflow_the_c_stack),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
