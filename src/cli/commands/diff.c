// sonde diff
#include <strings.h>

#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "image/symbol_name.h"
#include "view/diff/comparison.h"
#include "view/diff/describe.h"
#include "view/diff/gate_reasons.h"

// With --fail-above, 1 means a regression and nothing else.
#define EXIT_CANNOT_TELL 3

static const struct format {
	const char *name;
	void (*write)(struct output *out, const struct comparison *comparison);
} formats[] = {
	{ "text", comparison_write_text },
	{ "json", comparison_write_json },
	{ "csv", comparison_write_csv },
	{ "svg", comparison_write_svg },
};

static const char *const kinds[] = {
	[DIFF_FUNCTION] = "function",
	[DIFF_IMAGE] = "image",
	[DIFF_STACK] = "stack",
};

static const char *const normals[] = {
	[DIFF_NORMAL_NONE] = "none",
	[DIFF_NORMAL_DURATION] = "duration",
	[DIFF_NORMAL_TOTAL] = "total",
};

static const char *const orders[] = { "self", "total" };

struct diff_options {
	struct profile_request request;
	struct diff_request diff;
	const struct format *format;
	const char *path;
	enum diff_kind by;
	bool by_total, wide, has_normal;
	size_t rows; // 0 if not given
	double fail_above; // percent; negative if not given
};

static const struct format *format_of_path(const char *path)
{
	const char *dot = path ? strrchr(path, '.') : NULL;
	array_for_each(format, formats) {
		if (dot && strcasecmp(dot + 1, format->name) == 0)
			return format;
	}
	return formats;
}

static void resolve_options(struct diff_options *options)
{
	struct sources *sources = &options->request.sources;
	if (!sources->count) {
		vector_push(sources, source_of_file(DEFAULT_CAPTURE ".old"));
		vector_push(sources, source_of_file(DEFAULT_CAPTURE));
	}
	if (sources->count != SIDES)
		options_fail("give two captures, the earlier one first");
	options->format = options->format ?: format_of_path(options->path);
	if (options->format->write != comparison_write_svg)
		return;
	if (options->by == DIFF_IMAGE)
		options_fail("a flame graph shows stacks, so drop --by");
	options->by = DIFF_STACK;
}

// Unlike a share, growth may be more than 100%.
static double parse_growth(const char *option, const char *text)
{
	char *end;
	double percent = strtod(text, &end);
	if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= 1e9))
		options_fail("%s takes a percentage, such as 5 or 2.5, not '%s'", option, text);
	return percent;
}

static void set_by(struct option_call *call)
{
	struct diff_options *options = call->input;
	options->by = string_equal(call->text, "symbol") ?
			      DIFF_FUNCTION :
			      OPTIONS_CHOOSE("--by", call->text, kinds);
}

static void note_normal(struct option_call *call)
{
	struct diff_options *options = call->input;
	options->has_normal = true;
}

static void show_all(struct option_call *call)
{
	struct diff_options *options = call->input;
	options->rows = SIZE_MAX;
}

#define OPT_INPUT struct diff_options
static const struct option_row option_rows[] = {
	{ .doc = "What to compare:", .group = 1 },
	{ "by", 'b', "KEY", "A row for each function (the default), image or stack", set_by },
	{ "fail-above", 0, "PERCENT",
	  "Exit with 1 if real changes add more than PERCENT of A's whole cost, and with 3 if the "
	  "captures cannot tell. A function that was 20% of A and doubles adds 20",
	  OPT_DOUBLE(fail_above, parse_growth) },
	{ "drift", 0, "PERCENT",
	  "How much slower the machine may have been in one run than in the other; 50 for time "
	  "and cycles, else 0. Only if it is given does growth within it pass --fail-above",
	  OPT_DOUBLE(diff.drift_percent, parse_growth) },
	{ "normalize", 0, "WHAT",
	  "For unequal amounts of work: scale B to A's duration, or to A's total. none says that "
	  "the work was equal",
	  note_normal, OPT_CHOICE(diff.normal, normals) },
	{ .doc = "How to show it:", .group = 2 },
	{ "sort", 's', "ORDER", "By the change in self (the default) or total",
	  OPT_CHOICE(by_total, orders) },
	{ "rows", 'n', "N", "N rows, rather than 12", OPT_NUMBER(rows, 1, UINT32_MAX) },
	{ "all", 0, NULL, "Every row", show_all },
	{ "wide", 'w', NULL, "Do not shorten names to fit the screen", OPT_FLAG(wide) },
	{ "format", 'f', "FORMAT",
	  "text, json, csv or svg (a flame graph); by default FILE's extension, or else text",
	  OPT_ITEM(format, formats) },
	{ "output", 'o', "FILE", "Write to FILE instead of standard output", OPT_OUTPUT(path) },
};

static const struct option_set option_set = {
	OPT_ROWS(option_rows),
	.children = { { OPT_CHILD(reading_files_option_set, request) },
		      { OPT_CHILD(reading_filter_option_set, request) } },
	.args_doc = "[A B]",
	.doc = "Show what changed from capture A to capture B, even across a rebuild. A change is "
	       "real if neither sampling noise nor a drift in the machine's speed explains it.\n"
	       "By default A is " DEFAULT_CAPTURE ".old and B is " DEFAULT_CAPTURE ".\vExamples:\n"
	       "  sonde diff                                   # the last two recordings\n"
	       "  sonde diff old.data new.data -o diff.svg     # as a flame graph\n"
	       "  sonde diff main.data pr.data --fail-above 5  # in CI",
};

static struct error *load(const struct diff_options *options, enum side side, struct profile **ret)
{
	struct profile_request request = options->request;
	request.sources = (struct sources){ request.sources.items + side, 1 };
	struct error *err = reading_load(&request, ret);
	// A filter may fail on only one of the captures, so the error has to name that one.
	if (err && !strstr(err->cause, request.sources.items->name)) {
		AUTO_FREE char *cause = err->cause;
		err->cause = xasprintf("%s: %s", request.sources.items->name, cause);
	}
	return err;
}

// CSV has no place for warnings, so they go to standard error.
static void say_caveats(const struct diff *diff)
{
	AUTO(string_set_free) struct string_set caveats = { 0 };
	diff_collect_warnings(diff, &caveats);
	vector_for_each(caveat, &caveats.strings)
		cli_say("%s", *caveat);
	for (enum side side = BEFORE; side < SIDES; side++)
		reading_warn(diff->request.profiles[side]);
}

static struct error *show(const struct diff_options *options, const struct diff *diff,
			  const struct gate *gate, struct output *out)
{
	AUTO(diff_rows_free) struct diff_rows rows = diff_sum(diff, options->by);
	struct comparison comparison = { diff,
					 &rows,
					 .limit = options->rows,
					 .by_total = options->by_total,
					 .screen = reading_screen(out->fd, NULL),
					 .gate = gate };
	AUTO_FREE uint32_t *order = diff_order(&rows, options->by_total, &comparison.count);
	comparison.order = order;
	if (options->wide || (options->rows == SIZE_MAX && !output_is_terminal(out)))
		comparison.screen.width = SIZE_MAX;
	options->format->write(out, &comparison);
	TRY(output_flush(out));
	if (options->format->write == comparison_write_csv)
		say_caveats(diff);
	return NULL;
}

// Returns the exit status.
static int say_result(const struct diff *diff, const struct gate *gate)
{
	static const int statuses[] = {
		[GATE_PASS] = EXIT_SUCCESS,
		[GATE_REGRESSION] = EXIT_FAILURE,
		[GATE_CANNOT_TELL] = EXIT_CANNOT_TELL,
	};
	AUTO(gate_reasons_free) struct gate_reasons reasons = gate_reasons_of(diff, gate);
	vector_for_each(reason, &reasons)
		cli_warn(reason->error);
	return statuses[gate->result];
}

static struct error *check(const struct diff_options *options, const struct diff *diff,
			   struct output *out, int *ret_status)
{
	const struct filter *filter = &options->request.filter;
	struct gate_request request = {
		.limit_percent = options->fail_above,
		.selects_times = filter->to_ns || filter->until_ns,
		.work_is_declared = options->has_normal,
	};
	AUTO(gate_free) struct gate gate = gate_check(diff, request);
	TRY(show(options, diff, &gate, out));
	*ret_status = say_result(diff, &gate);
	return NULL;
}

static struct error *compare(struct diff_options *options, int *ret_status)
{
	AUTO(output_abandon) struct output out = reading_stdout();
	if (options->path)
		TRY(output_open(options->path, &out));
	AUTO(profile_cleanup) struct profile *before = NULL, *after = NULL;
	TRY(load(options, BEFORE, &before));
	TRY(load(options, AFTER, &after));
	for (enum side side = BEFORE; side < SIDES; side++) {
		options->diff.profiles[side] = side == BEFORE ? before : after;
		options->diff.names[side] = options->request.sources.items[side].name;
	}
	AUTO(diff_deinit) struct diff diff = { 0 };
	TRY(diff_init(&diff, &options->diff));
	return options->fail_above < 0 ? show(options, &diff, NULL, &out) :
					 check(options, &diff, &out, ret_status);
}

static void exit_cannot_tell(void)
{
	_exit(EXIT_CANNOT_TELL);
}

int command_diff(int argc, char **argv)
{
	struct diff_options options = {
		.diff = { .drift_percent = -1, .stem_length = symbol_name_length },
		.fail_above = -1,
	};
	options_parse(&option_set, argc, argv, &options);
	resolve_options(&options);
	bool is_gate = options.fail_above >= 0;
	if (is_gate)
		at_quick_exit(exit_cannot_tell); // when memory runs out
	int status = EXIT_SUCCESS;
	if (cli_finish(compare(&options, &status)))
		status = is_gate ? EXIT_CANNOT_TELL : EXIT_FAILURE;
	reading_request_deinit(&options.request);
	return status;
}
