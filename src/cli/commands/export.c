// sonde export
#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/page.h"
#include "image/demangle.h"
#include "view/export/format.h"

struct export_options {
	struct profile_request request;
	struct page_options page;
	const struct export_format *format;
	const char *path;
};

static char *list_formats(int key, const char *text, void *input UNUSED)
{
	if (key != ARGP_KEY_HELP_POST_DOC)
		return (char *)text;
	struct buffer help = { 0 };
	buffer_puts(&help, "Formats:\n");
	for (size_t i = 0; i < export_format_count; i++)
		buffer_printf(&help, "  %-12s %s\n", export_formats[i].name,
			      export_formats[i].summary);
	buffer_printf(&help, "\n%s", text);
	buffer_text(&help);
	return help.data;
}

static void set_format(struct option_call *call)
{
	struct export_options *options = call->input;
	options->format =
		&export_formats[options_choose("--format", call->text, export_formats,
					       export_format_count, sizeof(*export_formats))];
}

#define OPT_INPUT struct export_options
static const struct option_row rows[] = {
	{ "format", 'f', "FORMAT",
	  "What to write; by default what the name of FILE calls for, or else folded", set_format },
	{ "output", 'o', "FILE", "Write to FILE instead of standard output", OPT_OUTPUT(path) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(reading_files_option_set, request) },
		      { OPT_CHILD(reading_filter_option_set, request) },
		      { OPT_CHILD(page_option_set, page) } },
	.args_doc = "[FILE...]",
	.doc = "Convert a capture for another tool.\n" READING_FILES_HELP "\vExamples:\n"
	       "  sonde export -o flame.svg\n"
	       "  sonde export --format pprof -o cpu.pb.gz && go tool pprof -top cpu.pb.gz\n"
	       "  sonde export --process cc1plus --from 2 -o compiler.folded build.data",
	.help_filter = list_formats,
};

static struct error *prepare_output(const struct export_options *options, struct output *ret)
{
	*ret = reading_stdout();
	if (options->path)
		TRY(output_open(options->path, ret));
	if (options->format->flags & FORMAT_BINARY && output_is_terminal(ret))
		return error_create(ENOTTY, "name a file with -o, or redirect the output",
				    "--format %s is binary, and %s is a terminal",
				    options->format->name, ret->name);
	return NULL;
}

static struct error *finish(struct output *out, struct buffer *notes)
{
	TRY(output_flush(out));
	if (notes->size)
		cli_say("%s", buffer_text(notes));
	return NULL;
}

static struct error *export_branches(struct export_options *options, struct output *out)
{
	options->request.demangle = demangle;
	AUTO(branch_walk_close) struct branch_walk walk;
	TRY(branch_walk_open(&walk, &options->request));
	AUTO_BUFFER struct buffer notes = { 0 };
	TRY(options->format->write_branches(out, &walk, &notes));
	TRY(finish(out, &notes));
	vector_for_each(trace, &walk.traces)
		reading_warn(trace->profile);
	return NULL;
}

static struct error *export_profile(struct export_options *options, struct output *out)
{
	unsigned flags = options->format->flags;
	options->request.per_instruction = flags & FORMAT_PER_INSTRUCTION;
	options->request.keep_mappings = flags & FORMAT_MAPPINGS;
	options->request.keep_timeline = flags & FORMAT_TIMELINE;
	if (flags & FORMAT_MACHINE_CODE)
		options->request.frames = FRAMES_MACHINE;
	options->request.keep_wakers =
		flags & FORMAT_WAKERS && reading_may_add_wakers(&options->request);
	AUTO(profile_cleanup) struct profile *profile = NULL;
	TRY(reading_load(&options->request, &profile));
	AUTO_BUFFER struct buffer notes = { 0 };
	if (options->format->write_in_order && profile_form(profile)->has_branch_trace)
		TRY(options->format->write_in_order(out, profile, &options->request, &notes));
	else
		TRY(options->format->write(out, profile, &notes));
	TRY(finish(out, &notes));
	reading_warn(profile);
	return NULL;
}

static struct error *export(struct export_options *options)
{
	reading_default_source(&options->request);
	AUTO(output_abandon) struct output out;
	TRY(prepare_output(options, &out));
	if (options->format->flags & FORMAT_PAGE)
		return page_make(&out, &options->page, &options->request, NULL);
	return (options->format->write ? export_profile : export_branches)(options, &out);
}

// Advice for a file name that matches no format, but is surely not meant for the default format.
static const char *hint_for(const char *path)
{
	static const struct {
		const char *extension, *hint;
	} hints[] = {
		{ ".json", "--format speedscope or --format firefox" },
		{ ".csv", "`sonde report --format csv`" },
		{ ".pb", "--format pprof or --format perfetto" },
		{ ".prof", "--format pprof" },
		{ ".gz", "--format pprof" },
	};
	array_for_each(known, hints) {
		if (ends_with(path, known->extension))
			return known->hint;
	}
	return NULL;
}

int command_export(int argc, char **argv)
{
	struct export_options options = { 0 };
	options_parse(&option_set, argc, argv, &options);
	const struct export_format *named =
		options.path ? export_format_of_path(options.path) : NULL;
	const char *hint =
		options.path && !options.format && !named ? hint_for(options.path) : NULL;
	options.format = options.format ?: named ?: export_formats;
	int status = cli_finish(export(&options));
	if (hint && !status)
		cli_say("%s has folded stacks; you may have wanted %s", options.path, hint);
	artifacts_options_deinit(&options.page.artifacts);
	reading_request_deinit(&options.request);
	return status;
}
