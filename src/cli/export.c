// sonde export
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/reading.h"
#include "image/demangle.h"
#include "view/bolt.h"
#include "view/brstack.h"
#include "view/callgrind.h"
#include "view/folded.h"

// The first is the default.
static const struct format {
	const char *name;
	void (*write)(struct output *out, const struct profile *profile);
	const char *summary;
	bool is_graph; // it has costs and calls by address, rather than stacks
	// In place of `write`, for a format that is made from the branches themselves.
	struct error *(*write_branches)(struct output *out, struct branch_walk *walk,
					struct buffer *remark);
} formats[] = {
	{ "folded", folded_write, "A line per stack, for flamegraph.pl, inferno and speedscope" },
	{ "callgrind", callgrind_write,
	  "Costs, calls and jumps by line and address, for KCachegrind", true },
	{ "brstack", NULL, "Stacks of branches, for llvm-profgen and clang",
	  .write_branches = brstack_write },
	{ "bolt", NULL, "Counts of one file's branches, for perf2bolt --pa",
	  .write_branches = bolt_write },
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

// The caller owns *ret_fd, if it is set.
static struct error *open_output(const struct export_options *options, struct output *ret,
				 int *ret_fd)
{
	*ret = reading_stdout();
	if (!options->path)
		return NULL;
	TRY(reading_open_output(options->path, options->request.paths.items,
				options->request.paths.count, ret_fd));
	*ret = (struct output){ *ret_fd, options->path };
	return NULL;
}

static struct error *export_branches(struct export_options *options)
{
	struct profile_request *request = &options->request;
	if (!request->paths.count)
		vector_push(&request->paths, DEFAULT_CAPTURE);
	request->demangle = demangle;
	AUTO(branch_walk_close) struct branch_walk walk;
	TRY(branch_walk_open(&walk, request));
	struct output out;
	AUTO_CLOSE int fd = -1;
	TRY(open_output(options, &out, &fd));
	AUTO_BUFFER struct buffer remark = { 0 };
	TRY(options->format->write_branches(&out, &walk, &remark));
	TRY(output_flush(&out));
	if (remark.size)
		cli_say("%s", buffer_text(&remark));
	vector_for_each(trace, &walk.traces)
		reading_warn(trace->profile);
	return NULL;
}

static struct error *export(struct export_options *options)
{
	if (options->format->write_branches)
		return export_branches(options);
	// Load first, so that a bad capture or filter leaves an existing output alone.
	AUTO(profile_cleanup) struct profile *profile = NULL;
	options->request.per_instruction = options->format->is_graph;
	TRY(reading_load(&options->request, &profile));
	if (options->format->is_graph && profile->facts.exact.kind == EXACT_BRANCHES)
		return error_create(
			EINVAL, "record with `sonde calls`",
			"a trace of branches lacks the costs of calls that --format %s needs",
			options->format->name);
	struct output out;
	AUTO_CLOSE int fd = -1;
	TRY(open_output(options, &out, &fd));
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
