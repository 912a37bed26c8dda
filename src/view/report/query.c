#include "view/report/query.h"

#include "profile/filter.h"
#include "profile/sum/tree.h"
#include "profile/waits.h"
#include "view/text/text.h"

#define TEXT_THRESHOLD_PERCENT 1
#define COARSEST_THRESHOLD_PERCENT 5
#define BRIEF_CALLERS_ROWS 80

static const struct tree_shape tree_shape = { .fold_recursion = true };

// Narrows the profile to the samples that have `pattern` in their stack, so that the callers'
// shares add up to 100%.
static struct error *find_callers(struct profile *profile, const char *pattern, struct tree *ret)
{
	AUTO_FREE bool *marks = xcalloc(profile->functions.count, sizeof(*marks));
	TRY(filter_mark_functions(profile, pattern, marks));
	filter_keep_functions(profile, marks);
	if (!profile->selected.samples && profile_form(profile)->has_counts)
		return error_create(ENOENT,
				    "drop a filter, or use --by line --function if it is inlined",
				    "no call to '%s' passes the filters", pattern);
	if (!profile->selected.samples)
		return error_create(
			ENOENT, filter_folding_remedy(profile, marks) ?: "drop a filter",
			"no sample that passes the filters has '%s' in its stack", pattern);
	AUTO(tree_free) struct tree calls = tree_of_calls(profile, tree_shape);
	*ret = tree_of_callers(&calls, marks);
	return NULL;
}

// The finest threshold that keeps a tree of callers short. A function that is called from
// everywhere has a separate path for almost every sample.
static double brief_threshold(const struct tree *callers)
{
	static const double finer[] = { TEXT_THRESHOLD_PERCENT, 2 };
	array_for_each(threshold, finer) {
		AUTO(rows_free) struct rows rows = tree_rows(callers, *threshold);
		tree_abridge(&rows);
		if (rows.count <= BRIEF_CALLERS_ROWS)
			return *threshold;
	}
	return COARSEST_THRESHOLD_PERCENT;
}

static struct error *make_tree(const struct report_query *query, struct profile *profile,
			       struct rows *ret, char **ret_legend)
{
	AUTO(tree_free) struct tree tree = { 0 };
	if (query->callers)
		TRY(find_callers(profile, query->callers, &tree));
	else
		tree = tree_of_calls(profile, tree_shape);

	double threshold = query->threshold;
	if (threshold < 0 && query->is_brief)
		threshold = query->callers ? brief_threshold(&tree) : TEXT_THRESHOLD_PERCENT;
	*ret = tree_rows(&tree, threshold);
	AUTO_FREE char *cut = xasprintf(", down to %g%% (see --threshold)", threshold);
	*ret_legend =
		xasprintf("each function above its %s%s", query->callers ? "callers" : "callees",
			  ret->count + 1 < tree.nodes.count ? cut : "");
	if (query->callers && query->is_brief)
		tree_abridge(ret);
	return NULL;
}

// Each call to a library has a row for the stub as well as one for the function. Returns a legend
// for the caller to free, or NULL if there are none.
static char *drop_stubs(struct rows *rows, const struct profile *profile)
{
	struct sum dropped = { 0 };
	size_t kept = 0, all = rows->count;
	vector_for_each(row, rows) {
		if (profile_is_stub(profile, row->item))
			sum_add(&dropped, row->self);
		else
			rows->items[kept++] = *row;
	}
	if (kept == all || !kept)
		return NULL;
	rows->count = kept;
	return xasprintf("%s, without the %s in %s (see --all)", profile->facts.measure.unit_name,
			 phrase_percent(sum_percent(dropped, profile->selected)).text,
			 phrase_counted(all - kept, "PLT stub").text);
}

// Whether a row is one of those that nearly every wait, or nearly every waker, passes through.
static bool is_routine(const struct profile *profile, enum row_kind kind, const struct row *row)
{
	const struct profile_function *function = kind == ROW_FUNCTION ?
							  &profile->functions.items[row->item] :
							  profile_function_at(profile, row->item);
	if (row->self.samples || sum_waiting(row->total).weight <= row->total.weight / 2)
		return false;
	if (profile->facts.shows_wakers)
		return waits_is_system_code(profile, function);
	return profile->images.items[function->image].kind == CAPTURE_IMAGE_KERNEL;
}

// Such rows would push the program's own functions off the screen. Returns a legend for the caller
// to free, or NULL if there are none.
static char *drop_routine_rows(struct rows *rows, const struct profile *profile)
{
	size_t all = rows->count;
	vector_keep_if(row, rows, !is_routine(profile, rows->kind, row));
	if (rows->count == all)
		return NULL;
	return xstrdup(
		profile->facts.shows_wakers ?
			"Self in the innermost function outside the kernel and the standard libraries; --all adds their rows" :
			"waits where they entered the kernel; --all adds the rows inside it");
}

static struct rows make_table(const struct report_query *query, const struct profile *profile,
			      char **ret_legend)
{
	struct rows rows = rows_sum(profile, query->by);
	if (rows_have_calls(profile, rows.kind) && query->is_brief)
		*ret_legend = drop_stubs(&rows, profile);
	else if (profile->facts.has_wakes && query->is_brief && row_kind_is_code(rows.kind) &&
		 rows.kind != ROW_IMAGE)
		*ret_legend = drop_routine_rows(&rows, profile);
	rows_drop_below(&rows, query->threshold, rows_whole(profile, rows.kind));
	rows_sort(&rows, query->by_total);
	return rows;
}

struct error *report_find_rows(const struct report_query *query, struct profile *profile,
			       struct rows *ret, char **ret_legend)
{
	const struct measure_form *form = profile_form(profile);
	bool is_tree = query->tree || query->callers;
	if (is_tree && !form->has_stacks)
		return error_create(EINVAL, "record with `sonde calls`",
				    "a trace of branches has no stacks to make a tree of");
	if (query->by == ROW_BRANCH && !form->has_counts)
		return error_create(EINVAL, "record with `sonde branches`",
				    "this capture has no branches");
	if (is_tree)
		return make_tree(query, profile, ret, ret_legend);
	*ret = make_table(query, profile, ret_legend);
	return NULL;
}
