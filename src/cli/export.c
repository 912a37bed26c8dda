// sonde export
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/reading.h"
#include "view/callgrind.h"
#include "view/folded.h"

// The first is the default.
static const struct format {
	const char *name;
	void (*write)(struct output *out, const struct profile *profile);
	const char *summary;
	bool is_graph; // it has costs and calls by address, rather than stacks
} formats[] = {
	{ "folded", folded_write, "A line per stack, for flamegraph.pl, inferno and speedscope" },
	{ "callgrind", callgrind_write,
	  "Costs, calls and jumps by line and address, for KCachegrind", true },
};

struct export_options {
	struct profile_request request;
	const struct format *format;
	const char *path;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct export_options *options = state->input;
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = state->child_inputs[1] = &options->request;
	else if (key == 'f')
		options->format = &formats[OPTIONS_CHOOSE("--format", arg, formats)];
	else if (key == 'o')
		options->path = string_equal(arg, "-") ? NULL : arg;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static char *list_formats(int key, const char *text, void *input UNUSED)
{
	if (key != ARGP_KEY_HELP_POST_DOC)
		return (char *)text;
	struct buffer help = { 0 };
	buffer_puts(&help, "Formats:\n");
	array_for_each(format, formats)
		buffer_printf(&help, "  %-10s %s\n", format->name, format->summary);
	buffer_printf(&help, "\n%s", text);
	buffer_text(&help);
	return help.data;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "format", 'f', "FORMAT", 0, "What to write; folded by default" },
			{ "output", 'o', "FILE", 0, "Write to FILE instead of standard output" },
			{ 0 },
		},
	.parser = parse,
	.args_doc = "[FILE...]",
	.doc = "Convert a capture for another tool.\n" READING_FILES_HELP "\vExamples:\n"
	       "  sonde export --format folded | flamegraph.pl > flame.svg\n"
	       "  sonde export --process cc1plus --from 2 -o compiler.folded build.data",
	.children = reading_files_and_filters,
	.help_filter = list_formats,
};

static struct error *export(struct export_options *options)
{
	// Load first, so that a bad capture or filter leaves an existing output alone.
	AUTO(profile_cleanup) struct profile *profile = NULL;
	options->request.per_instruction = options->format->is_graph;
	TRY(reading_load(&options->request, &profile));
	if (options->format->is_graph && profile->facts.exact.kind == EXACT_BRANCHES)
		return error_create(
			EINVAL, "record with `sonde calls`",
			"a trace of branches lacks the costs of calls that --format %s needs",
			options->format->name);
	struct output out = reading_stdout();
	AUTO_CLOSE int fd = -1;
	if (options->path) {
		TRY(reading_open_output(options->path, options->request.paths.items,
					options->request.paths.count, &fd));
		out = (struct output){ fd, options->path };
	}
	options->format->write(&out, profile);
	TRY(output_flush(&out));
	reading_warn(profile);
	return NULL;
}

int command_export(int argc, char **argv)
{
	struct export_options options = { .format = formats };
	options_parse(&argp, argc, argv, &options);
	int status = cli_finish(export(&options));
	reading_request_deinit(&options.request);
	return status;
}
