// opannotate
#include "base/escape.h"
#include "cli/options/artifacts.h"
#include "compat/annotate/listing.h"
#include "compat/annotate/objdump.h"
#include "compat/report/selection_load.h"
#include "compat/tool.h"

struct annotate_options {
	struct selection_options selection;
	struct artifacts_options artifacts;
	struct op_listing listing;
	struct buffer command_line;
	bool source, assembly, has_objdump_params;
	const char *folder;
};

static void check(const struct annotate_options *options)
{
	const struct op_listing *listing = &options->listing;
	if (!options->source && !options->assembly)
		options_fail("you must specify at least --source or --assembly");
	if (options->assembly && options->folder)
		options_fail(
			"--output-dir writes source files; for --assembly, redirect the output");
	if (options->assembly && listing->included_files.count + listing->excluded_files.count)
		options_fail("--include-file and --exclude-file do not go with --assembly");
	if (!options->assembly && options->has_objdump_params)
		options_fail("--objdump-params needs --assembly");
}

static void set_folder(struct option_call *call)
{
	struct annotate_options *options = call->input;
	options->folder = artifacts_output_dir(&options->artifacts, call->text);
}

static void apply_objdump_params(struct option_call *call)
{
	struct annotate_options *options = call->input;
	objdump_params_apply(&options->listing, call->text);
}

#define OPT_INPUT struct annotate_options
static const struct option_row rows[] = {
	{ "source", 's', NULL, "Show source files", OPT_FLAG(source) },
	{ "assembly", 'a', NULL, "Show instructions; with -s, below their lines",
	  OPT_FLAG(assembly) },
	{ "output-dir", 'o', "DIR", "Write each source file to below DIR", set_folder },
	{ "include-file", 0, "GLOBS", "Only these source files", OPT_LIST(listing.included_files) },
	{ "exclude-file", 0, "GLOBS", "All but these source files",
	  OPT_LIST(listing.excluded_files) },
	{ "objdump-params", 0, "LIST", "As for objdump: -M intel, -l, -S or --show-raw-insn",
	  apply_objdump_params, OPT_FLAG(has_objdump_params) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(selection_option_set, selection) },
		      { OPT_CHILD(selection_symbols_option_set, selection) },
		      { OPT_CHILD(artifacts_option_set, artifacts) } },
	.args_doc = "[SPECIFICATION...]",
	.doc = "Show samples beside the source or the instructions that they ran in."
	       "\vExamples:\n"
	       "  opannotate --source ./demo\n"
	       "  opannotate -a -i mix --objdump-params=-Mintel ./demo\n"
	       "  opannotate -s --search-dirs src --output-dir annotated session:first ./demo",
};

static void put_globs(struct buffer *out, const char *verb, const struct words *globs)
{
	for (size_t i = 0; i < globs->count; i++) {
		buffer_printf(out, i ? "," : " * %s files that match ", verb);
		escape_text(out, globs->items[i]);
	}
	buffer_puts(out, globs->count ? "\n" : "");
}

static void put_interpretation(struct buffer *out, const struct annotate_options *options)
{
	const struct op_listing *listing = &options->listing;
	buffer_printf(out,
		      " * Interpretation of command line:\n * Output annotated %s with samples\n",
		      options->assembly ? "assembly listing" : "source file");
	size_t unlimited = out->size;
	put_globs(out, "Output", &listing->included_files);
	put_globs(out, "Leave out", &listing->excluded_files);
	double threshold = options->selection.threshold;
	if (threshold > 0)
		buffer_printf(out, " * Output %s that have at least %g%% of the samples\n",
			      options->assembly ? "symbols" : "files", threshold);
	if (out->size == unlimited && !options->assembly)
		buffer_puts(out, " * Output all files\n");
}

static struct error *write_source(const char *folder, const struct op_listing *listing)
{
	struct output out = reading_stdout();
	size_t count = 0;
	if (folder)
		TRY(op_source_save(folder, listing, &count));
	else
		count = op_source_write(&out, listing);
	TRY(output_flush(&out));
	if (count)
		return NULL;
	if (listing->annotation->files.count)
		return error_create(ENOENT, "lower --threshold, or loosen the globs",
				    "the options leave no source file to annotate");
	return error_create(
		ENOENT,
		"build with -g, say where the sources are with --search-dirs, or use --assembly",
		"there is no source file to annotate");
}

static struct error *write_assembly(const struct op_listing *listing)
{
	struct output out = reading_stdout();
	const char *missing_library;
	size_t count = op_assembly_write(&out, listing, &missing_library);
	TRY(output_flush(&out));
	if (missing_library)
		tool_say("warning: the instructions are raw, since %s is not installed",
			 missing_library);
	return count ? NULL :
		       error_create(ENOENT,
				    "name a folder with the binaries in -p, or lower --threshold",
				    "there is no code to disassemble");
}

static void put_heading(struct buffer *out, const struct annotate_options *options,
			const struct selection *selection, const struct op_columns *columns)
{
	buffer_puts(out, "/* \n * Command line: opannotate ");
	buffer_put(out, options->command_line.data, options->command_line.size);
	buffer_puts(out, "\n * \n");
	put_interpretation(out, options);
	buffer_puts(out, " * \n");
	AUTO_BUFFER struct buffer header = { 0 };
	columns_put_header(&header, columns, &selection->cpu);
	for (char *rest = (char *)buffer_text(&header); rest && *rest;)
		buffer_printf(out, " * %s\n", strsep(&rest, "\n"));
	buffer_puts(out, " */\n");
}

static void add_source_dirs(struct artifact_search *search, const struct artifact_search *given)
{
	vector_for_each(folder, &given->search_dirs)
		vector_push(&search->search_dirs, *folder);
	vector_for_each(folder, &given->base_dirs)
		vector_push(&search->base_dirs, *folder);
	search->allows_newer = given->allows_newer;
}

static struct error *annotate(const struct annotate_options *options)
{
	AUTO(selection_deinit) struct selection selection = { 0 };
	TRY(selection_load(&selection, &options->selection, 0));
	AUTO(columns_deinit) struct op_columns columns = { options->selection.merge };
	TRY(columns_find(&columns, &selection, 1));
	TRY(columns_check_one_axis(&columns));
	if (!columns.count)
		return error_create(ENOENT, "`opreport -l` lists the symbols",
				    "there is nothing to annotate");
	AUTO(op_binaries_deinit) struct op_binaries binaries = { 0 };
	add_source_dirs(&selection.search, &options->artifacts.search);
	op_binaries_init(&binaries, &selection);

	struct op_listing listing = options->listing;
	AUTO(annotation_deinit) struct annotation annotation;
	annotation_init(&annotation, &selection, &columns, binaries.events.items,
			listing.with_source);
	listing.annotation = &annotation;
	listing.threshold = options->selection.threshold;
	listing.keeps_mangled = options->selection.demangling == DEMANGLE_NONE;
	listing.is_for_terminal = !options->folder && isatty(STDOUT_FILENO);

	AUTO_BUFFER struct buffer heading = { 0 };
	put_heading(&heading, options, &selection, &columns);
	listing.heading = buffer_text(&heading);

	op_listing_warn(&listing, &binaries, options->assembly);
	return options->assembly ? write_assembly(&listing) :
				   write_source(options->folder, &listing);
}

int command_opannotate(int argc, char **argv)
{
	struct annotate_options options = { 0 };
	// Parsing splits lists in place.
	for (int i = 1; i < argc; i++) {
		escape_text(&options.command_line, argv[i]);
		buffer_putc(&options.command_line, ' ');
	}
	tool_parse(&option_set, argc, argv, &options);
	check(&options);
	options.listing.with_source |= options.source;
	int status = selection_finish(annotate(&options));
	selection_options_deinit(&options.selection);
	artifacts_options_deinit(&options.artifacts);
	vector_free(&options.listing.included_files);
	vector_free(&options.listing.excluded_files);
	buffer_free(&options.command_line);
	return status;
}
