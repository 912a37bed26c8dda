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

static void add_kinds(struct option_call *call)
{
	struct print_options *options = call->input;
	for (const char *word; (word = strsep(&call->text, ","));)
		options->selection.kinds |=
			2U << options_choose("--kind", word, branch_kind_names + 1,
					     CAPTURE_BRANCH_KINDS - 1, sizeof(*branch_kind_names));
}

static void add_addresses(struct option_call *call)
{
	struct print_options *options = call->input;
	vector_push(&options->selection.addresses, parse_range("--address", call->text, 16));
}

static void set_indexes(struct option_call *call)
{
	struct print_options *options = call->input;
	options->selection.indexes = parse_range("--index", call->text, 10);
}

static void set_input(struct option_call *call)
{
	struct print_options *options = call->input;
	if (options->request.sources.count)
		options_fail("-i takes one trace at a time");
	vector_push(&options->request.sources, source_of_path(call->text));
}

static void refuse_operand(struct option_call *call)
{
	options_fail("-i prints a saved trace, so drop %s", call->text);
}

#define OPT_INPUT struct print_options
static const struct option_row rows[] = {
	{ "input", 'i', "FILE", "The trace, or - for standard input", set_input, .group = 1 },
	{ "output", 'o', "FILE", "Write to FILE instead of standard output", OPT_OUTPUT(output) },
	OPT_TEXT_OR_JSON('f', style.json),
	{ "limit", 'n', "N", "Stop after N branches", OPT_NUMBER(style.most, 1, UINT64_MAX) },
	{ .doc = "Filters (a NAME may hold * and ?):", .group = 2 },
	{ "process", 'p', "PID|NAME", "Only these processes (a comma list)",
	  OPT_LIST(request.filter.processes) },
	{ "pid", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "thread", 't', "TID|NAME", "Only these threads (a comma list)",
	  OPT_LIST(request.filter.threads) },
	{ "tid", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "function", 0, "NAME", "Only branches from or to this function",
	  OPT_APPEND(request.filter.functions) },
	{ "image", 0, "NAME", "Only from or to this program or library",
	  OPT_APPEND(request.filter.images) },
	{ "address", 0, "FIRST-LAST", "Only from or to these run-time addresses", add_addresses },
	{ "index", 0, "FIRST-LAST", "Only these of each thread's branches, from 0", set_indexes },
	{ "kind", 0, "KIND",
	  "Only these kinds (a comma list): call, return, jump, conditional, signal, "
	  "signal_return, abort, branch (any other)",
	  add_kinds },
};

const struct option_set branches_print_option_set = {
	OPT_ROWS(rows),
	.operands.handle = refuse_operand,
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
	options_parse(&branches_print_option_set, argc, argv, &options);
	if (!options.request.sources.count)
		options_fail("name a trace with -i FILE");
	int status = cli_finish(print(&options));
	reading_request_deinit(&options.request);
	vector_free(&options.selection.addresses);
	return status;
}
