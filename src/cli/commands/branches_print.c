#include "cli/commands/branches_print.h"

#include <ctype.h>

#include "capture/branches.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "image/demangle.h"
#include "view/report/branch_lines.h"

struct print_options {
	struct profile_request request;
	struct branch_selection selection;
	struct branch_lines_style style;
	const char *output; // NULL for standard output
};

enum {
	OPTION_FUNCTION = 0x100,
	OPTION_IMAGE,
	OPTION_KIND,
	OPTION_ADDRESS,
	OPTION_INDEX,
};

// Leaves *ret alone if no number is there.
static const char *read_bound(const char *text, int base, uint64_t *ret)
{
	if (!isxdigit((uint8_t)*text))
		return text;
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, base);
	return errno ? text : end;
}

// "N", "FIRST-LAST", "FIRST-" or "-LAST".
static struct number_range parse_range(const char *option, const char *text, int base)
{
	struct number_range range = { 0, UINT64_MAX };
	const char *rest = read_bound(text, base, &range.first);
	if (*rest == '-')
		rest = read_bound(rest + 1, base, &range.last);
	else
		range.last = range.first;
	if (*rest || !*text || range.last < range.first)
		options_fail("%s takes a number or a range such as %s, not '%s'", option,
			     base == 16 ? "0x401000-0x401fff" : "1000-1999", text);
	return range;
}

static uint32_t parse_kinds(char *list)
{
	uint32_t kinds = 0;
	for (const char *word; (word = strsep(&list, ","));)
		kinds |= 2U << options_choose("--kind", word, branch_kind_names + 1,
					      CAPTURE_BRANCH_KINDS - 1, sizeof(*branch_kind_names));
	return kinds;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct print_options *options = state->input;
	struct filter *filter = &options->request.filter;
	switch (key) {
	case 'i':
		if (options->request.sources.count)
			options_fail("-i takes one trace at a time");
		vector_push(&options->request.sources, source_of_path(arg));
		return 0;
	case 'o':
		options->output = string_equal(arg, "-") ? NULL : arg;
		return 0;
	case 'f':
		options->style.json = options_is_json(arg);
		return 0;
	case 'n':
		options->style.most = options_number("--limit", arg, 1, UINT64_MAX);
		return 0;
	case 'p':
		reading_add_list(&filter->processes, "--process", arg);
		return 0;
	case 't':
		reading_add_list(&filter->threads, "--thread", arg);
		return 0;
	case OPTION_FUNCTION:
		vector_push(&filter->functions, arg);
		return 0;
	case OPTION_IMAGE:
		vector_push(&filter->images, arg);
		return 0;
	case OPTION_KIND:
		options->selection.kinds |= parse_kinds(arg);
		return 0;
	case OPTION_ADDRESS:
		vector_push(&options->selection.addresses, parse_range("--address", arg, 16));
		return 0;
	case OPTION_INDEX:
		options->selection.indexes = parse_range("--index", arg, 10);
		return 0;
	case ARGP_KEY_ARG:
		options_fail("-i prints a saved trace, so drop %s", arg);
	case ARGP_KEY_END:
		if (!options->request.sources.count)
			options_fail("name a trace with -i FILE");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option option_list[] = {
	{ "input", 'i', "FILE", 0, "The trace, or - for standard input", 1 },
	{ "output", 'o', "FILE", 0, "Write to FILE instead of standard output" },
	OPTIONS_TEXT_OR_JSON('f'),
	{ "limit", 'n', "N", 0, "Stop after N branches" },
	{ NULL, 0, NULL, 0, "Filters (a NAME may hold * and ?):", 2 },
	{ "process", 'p', "PID|NAME", 0, "Only these processes (a comma list)" },
	{ "pid", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN },
	{ "thread", 't', "TID|NAME", 0, "Only these threads (a comma list)" },
	{ "tid", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN },
	{ "function", OPTION_FUNCTION, "NAME", 0, "Only branches from or to this function" },
	{ "image", OPTION_IMAGE, "NAME", 0, "Only from or to this program or library" },
	{ "address", OPTION_ADDRESS, "FIRST-LAST", 0, "Only from or to these run-time addresses" },
	{ "index", OPTION_INDEX, "FIRST-LAST", 0, "Only these of each thread's branches, from 0" },
	{ "kind", OPTION_KIND, "KIND", 0,
	  "Only these kinds (a comma list): call, return, jump, conditional, signal, "
	  "signal_return, abort, branch (any other)" },
	{ 0 },
};

const struct argp branches_print_argp = {
	.options = option_list,
	.parser = parse,
	.args_doc = "-i FILE",
	.doc = "Print a saved trace, a line for each branch: its thread, its index there, its kind "
	       "and its two ends.\vExamples:\n"
	       "  sonde branches -i sonde.data | less\n"
	       "  sonde branches -i sonde.data --function parse --kind call,return\n"
	       "  sonde branches -i sonde.data --format json --index 1000-1999",
};

static struct error *print(struct print_options *options)
{
	AUTO(branch_trace_close) struct branch_trace trace;
	TRY(branch_trace_open(&trace, &options->request, &options->selection));
	AUTO(output_abandon) struct output out = reading_stdout();
	if (options->output)
		TRY(output_open(options->output, &out));
	options->style.screen = reading_screen(out.fd, NULL);
	uint64_t count = branch_lines_write(&out, &trace, &options->style);
	TRY(output_flush(&out));
	// If the output was cut short, by a limit or a closed pipe, the unread part needs no
	// warnings.
	if (out.failure || count == options->style.most)
		return NULL;
	if (!count)
		cli_say("no branch to show");
	reading_warn(trace.profile);
	return NULL;
}

int branches_print_main(int argc, char **argv)
{
	struct print_options options = {
		.request.demangle = demangle,
		.selection.indexes.last = UINT64_MAX,
		.style.most = UINT64_MAX,
	};
	options_parse(&branches_print_argp, argc, argv, &options);
	int status = cli_finish(print(&options));
	reading_request_deinit(&options.request);
	vector_free(&options.selection.addresses);
	return status;
}
