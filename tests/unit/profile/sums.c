// Rows and trees of random profiles, against sums made the slow and obvious way.
#include "../unit.h"
#include "profile/sum/tree.h"

#define FUNCTIONS 9
#define FIRST_FUNCTION (PROFILE_TRUNCATED + 1)

// Few functions in deep stacks, so that there is recursion of every kind.
static struct profile *random_profile(uint64_t seed, size_t stacks, bool one_chain)
{
	struct profile *profile = profile_create();
	vector_resize(&profile->functions, FUNCTIONS);
	for (uint32_t i = 1; i < 30; i++) {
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
		vector_push(&profile->entries, (struct profile_entry){ .stack = i, .sum = sum });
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

static void check_all(const struct profile *profile)
{
	check_rows(profile);
	check_tree(profile, false);
	check_tree(profile, true);
	check_callers(profile);
}

TEST(recursion_counts_once_in_every_view)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		AUTO(profile_cleanup)
		struct profile *profile = random_profile(seed, 5 + seed, false);
		check_all(profile);
	}
}

TEST(a_stack_may_be_deeper_than_our_own_could_be)
{
	AUTO(profile_cleanup) struct profile *profile = random_profile(1, 200000, true);
	check_all(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recursion_counts_once_in_every_view),
		cmocka_unit_test(a_stack_may_be_deeper_than_our_own_could_be),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
