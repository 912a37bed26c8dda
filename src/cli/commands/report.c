// sonde report
#include "view/report/report.h"

#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "profile/sum/tree.h"

#define TEXT_THRESHOLD_PERCENT 1
#define COARSEST_THRESHOLD_PERCENT 5
#define BRIEF_CALLERS_ROWS 80

static const struct tree_shape tree_shape = { .fold_recursion = true };

static const struct format {
	const char *name;
	void (*write)(struct output *out, const struct report *report);
	bool has_header; // that says what was missed
} formats[] = {
	{ "text", report_write_text, true },
	{ "json", report_write_json, true },
	{ "csv", report_write_csv, false },
};

static const char *const row_kinds[] = {
	[ROW_FUNCTION] = "symbol", [ROW_IMAGE] = "image",   [ROW_LINE] = "line",
	[ROW_ADDRESS] = "address", [ROW_THREAD] = "thread", [ROW_PROCESS] = "process",
	[ROW_COMM] = "comm",	   [ROW_CPU] = "cpu",	    [ROW_BRANCH] = "branch",
};

static const char *const orders[] = { "self", "total" };

struct report_options {
	struct profile_request request;
	const struct format *format;
	enum row_kind by;
	bool has_by; // if not, it depends on the capture
	const char *const *sort; // one of `orders`; NULL if not given
	bool tree;
	const char *callers;
	double threshold; // percent; negative if not given
	size_t rows; // 0 if not given
	bool wide;
};

static void check(const struct report_options *options)
{
	const char *tree = options->callers ? "--callers" : options->tree ? "--tree" : NULL;
	if (options->tree && options->callers)
		options_fail("give --tree or --callers, not both");
	if (tree && options->by != ROW_FUNCTION)
		options_fail("%s shows functions, so drop --by, or use a filter instead", tree);
	if (tree && options->sort)
		options_fail("%s always goes by total, so drop --sort", tree);
}

static void set_by(struct option_call *call)
{
	struct report_options *options = call->input;
	options->has_by = true;
	options->by = string_equal(call->text, "function") ?
			      ROW_FUNCTION :
			      OPTIONS_CHOOSE("--by", call->text, row_kinds);
}

static void show_all(struct option_call *call)
{
	struct report_options *options = call->input;
	options->rows = SIZE_MAX;
}

#define OPT_INPUT struct report_options
static const struct option_row option_rows[] = {
	{ .doc = "What to show:", .group = 1 },
	{ "by", 'b', "KEY",
	  "A row for each symbol (the default), image, line, address, thread, process, comm "
	  "(process name), cpu or branch (for branch stacks; the default for a trace)",
	  set_by },
	{ "tree", 0, NULL, "The calls, from the outermost function down", OPT_FLAG(tree) },
	{ "callers", 0, "FUNCTION", "The calls that lead to FUNCTION, from it up",
	  OPT_TEXT(callers) },
	{ .doc = "How to show it:", .group = 2 },
	{ "sort", 's', "ORDER", "By self (the default) or total", OPT_ITEM(sort, orders) },
	{ "rows", 'n', "N", "N rows, rather than one screenful", OPT_NUMBER(rows, 1, UINT32_MAX) },
	{ "all", 0, NULL, "Every row", show_all },
	{ "threshold", 0, "PERCENT",
	  "Leave out rows with a smaller total; a tree as text has 1 to 5 by default",
	  OPT_DOUBLE(threshold, options_percent) },
	{ "wide", 'w', NULL, "Do not shorten names to fit the screen", OPT_FLAG(wide) },
	{ "format", 'f', "FORMAT", "text (the default), json or csv", OPT_ITEM(format, formats) },
};

static const struct option_set option_set = {
	OPT_ROWS(option_rows),
	.children = { { OPT_CHILD(reading_files_option_set, request) },
		      { OPT_CHILD(reading_filter_option_set, request) } },
	.args_doc = "[FILE...]",
	.doc = "Show where the time went. Self is the time in a function's own code; Total adds "
	       "all that it calls.\n" READING_FILES_HELP "\vExamples:\n"
	       "  sonde report                           # the hottest functions\n"
	       "  sonde report --tree --threshold 5      # the main paths\n"
	       "  sonde report --callers malloc          # who allocates\n"
	       "  sonde report --by line --function mix  # the hot lines in and below mix\n"
	       "  sonde report -p cc1plus --from 2       # one program, after two seconds",
};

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
		return error_create(ENOENT, "drop a filter",
				    "no sample that passes the filters has '%s' in its stack",
				    pattern);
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

static bool is_brief(const struct report_options *options)
{
	return options->format == formats && options->rows != SIZE_MAX;
}

static struct error *make_tree(const struct report_options *options, struct profile *profile,
			       struct rows *ret, char **ret_legend)
{
	AUTO(tree_free) struct tree tree = { 0 };
	if (options->callers)
		TRY(find_callers(profile, options->callers, &tree));
	else
		tree = tree_of_calls(profile, tree_shape);

	double threshold = options->threshold;
	if (threshold < 0 && is_brief(options))
		threshold = options->callers ? brief_threshold(&tree) : TEXT_THRESHOLD_PERCENT;
	*ret = tree_rows(&tree, threshold);
	AUTO_FREE char *cut = xasprintf(", down to %g%% (see --threshold)", threshold);
	*ret_legend =
		xasprintf("each function above its %s%s", options->callers ? "callers" : "callees",
			  ret->count + 1 < tree.nodes.count ? cut : "");
	if (options->callers && is_brief(options))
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

static struct rows make_table(const struct report_options *options, const struct profile *profile,
			      char **ret_legend)
{
	struct rows rows = rows_sum(profile, options->by);
	if (rows_have_calls(profile, rows.kind) && is_brief(options))
		*ret_legend = drop_stubs(&rows, profile);
	rows_drop_below(&rows, options->threshold, rows_whole(profile, rows.kind));
	rows_sort(&rows, options->sort && string_equal(*options->sort, "total"));
	return rows;
}

// Checks the options against the form of the measure, and fills in the defaults that depend on it.
static struct error *resolve_options(struct report_options *options,
				     const struct measure_form *form)
{
	if (!form->has_stacks && (options->tree || options->callers))
		return error_create(EINVAL, "record with `sonde calls`",
				    "a trace of branches has no stacks to make a tree of");
	if (form->has_branch_trace && !options->has_by)
		options->by = ROW_BRANCH;
	if (!form->has_counts && options->by == ROW_BRANCH)
		return error_create(EINVAL, "record with `sonde branches`",
				    "this capture has no branches");
	return NULL;
}

static struct error *report(struct report_options *options)
{
	AUTO(profile_cleanup) struct profile *profile = NULL;
	options->request.keep_cpus = options->by == ROW_CPU;
	options->request.per_instruction =
		options->by == ROW_LINE || options->by == ROW_ADDRESS || options->by == ROW_BRANCH;
	options->request.prefers_branches = options->by == ROW_BRANCH;
	TRY(reading_load(&options->request, &profile));
	TRY(resolve_options(options, profile_form(profile)));

	bool is_tree = options->tree || options->callers;
	AUTO(rows_free) struct rows rows = { 0 };
	AUTO_FREE char *legend = NULL;
	if (is_tree)
		TRY(make_tree(options, profile, &rows, &legend));
	else
		rows = make_table(options, profile, &legend);

	struct output out = reading_stdout();
	size_t height;
	struct report layout = {
		.table = { profile, &rows, MIN(rows.count, options->rows ?: SIZE_MAX), is_tree },
		.screen = reading_screen(out.fd, &height),
		.legend = legend,
	};
	// The shell's prompt takes the last line.
	if (!is_tree && !options->rows && options->threshold < 0)
		layout.height = MAX(height - 1, 1);
	// All rows, sent to a pipe or a file, are there to be searched.
	if (options->wide || (options->rows == SIZE_MAX && !isatty(out.fd)))
		layout.screen.width = SIZE_MAX;
	options->format->write(&out, &layout);
	TRY(output_flush(&out));
	if (!options->format->has_header)
		reading_warn(profile);
	return NULL;
}

int command_report(int argc, char **argv)
{
	struct report_options options = { .format = formats, .threshold = -1 };
	options_parse(&option_set, argc, argv, &options);
	check(&options);
	int status = cli_finish(report(&options));
	reading_request_deinit(&options.request);
	return status;
}
