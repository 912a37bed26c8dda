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

enum {
	OPTION_ALL = 0x100,
	OPTION_FAIL_ABOVE,
	OPTION_DRIFT,
	OPTION_NORMALIZE,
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

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct diff_options *options = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = &options->request;
		return 0;
	case 'b':
		options->by = string_equal(arg, "symbol") ? DIFF_FUNCTION :
							    OPTIONS_CHOOSE("--by", arg, kinds);
		return 0;
	case 's':
		options->by_total = OPTIONS_CHOOSE("--sort", arg, orders);
		return 0;
	case 'f':
		options->format = &formats[OPTIONS_CHOOSE("--format", arg, formats)];
		return 0;
	case 'o':
		options->path = string_equal(arg, "-") ? NULL : arg;
		return 0;
	case 'n':
	case OPTION_ALL:
		options->rows = arg ? options_number("--rows", arg, 1, UINT32_MAX) : SIZE_MAX;
		return 0;
	case 'w':
		options->wide = true;
		return 0;
	case OPTION_FAIL_ABOVE:
		options->fail_above = parse_growth("--fail-above", arg);
		return 0;
	case OPTION_DRIFT:
		options->diff.drift_percent = parse_growth("--drift", arg);
		return 0;
	case OPTION_NORMALIZE:
		options->diff.normal = OPTIONS_CHOOSE("--normalize", arg, normals);
		options->has_normal = true;
		return 0;
	case ARGP_KEY_END:
		resolve_options(options);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option option_list[] = {
	{ NULL, 0, NULL, 0, "What to compare:", 1 },
	{ "by", 'b', "KEY", 0, "A row for each function (the default), image or stack" },
	{ "fail-above", OPTION_FAIL_ABOVE, "PERCENT", 0,
	  "Exit with 1 if real changes add more than PERCENT of A's whole cost, and with 3 if the "
	  "captures cannot tell. A function that was 20% of A and doubles adds 20" },
	{ "drift", OPTION_DRIFT, "PERCENT", 0,
	  "How much slower the machine may have been in one run than in the other; 50 for time "
	  "and cycles, else 0. Only if it is given does growth within it pass --fail-above" },
	{ "normalize", OPTION_NORMALIZE, "WHAT", 0,
	  "For unequal amounts of work: scale B to A's duration, or to A's total. none says that "
	  "the work was equal" },
	{ NULL, 0, NULL, 0, "How to show it:", 2 },
	{ "sort", 's', "ORDER", 0, "By the change in self (the default) or total" },
	{ "rows", 'n', "N", 0, "N rows, rather than 12" },
	{ "all", OPTION_ALL, NULL, 0, "Every row" },
	{ "wide", 'w', NULL, 0, "Do not shorten names to fit the screen" },
	{ "format", 'f', "FORMAT", 0,
	  "text, json, csv or svg (a flame graph); by default FILE's extension, or else text" },
	{ "output", 'o', "FILE", 0, "Write to FILE instead of standard output" },
	{ 0 },
};

static const struct argp argp = {
	.options = option_list,
	.parser = parse,
	.args_doc = "[A B]",
	.doc = "Show what changed from capture A to capture B, even across a rebuild. A change is "
	       "real if neither sampling noise nor a drift in the machine's speed explains it.\n"
	       "By default A is " DEFAULT_CAPTURE ".old and B is " DEFAULT_CAPTURE ".\vExamples:\n"
	       "  sonde diff                                   # the last two recordings\n"
	       "  sonde diff old.data new.data -o diff.svg     # as a flame graph\n"
	       "  sonde diff main.data pr.data --fail-above 5  # in CI",
	.children = reading_files_and_filters,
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
	options_parse(&argp, argc, argv, &options);
	bool is_gate = options.fail_above >= 0;
	if (is_gate)
		at_quick_exit(exit_cannot_tell); // when memory runs out
	int status = EXIT_SUCCESS;
	if (cli_finish(compare(&options, &status)))
		status = is_gate ? EXIT_CANNOT_TELL : EXIT_FAILURE;
	reading_request_deinit(&options.request);
	return status;
}
