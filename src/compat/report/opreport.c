#include "cli/options/reading.h"
#include "compat/report/report.h"
#include "compat/report/selection_load.h"
#include "compat/tool.h"

struct options {
	struct selection_options selection;
	struct op_report_options report;
	char *output_path; // NULL for standard output
};

static void add_sort_keys(struct option_call *call)
{
	struct options *options = call->input;
	static const char *const keys[SORT_KEYS] = {
		[SORT_SAMPLE] = "sample", [SORT_IMAGE] = "image", [SORT_APP_NAME] = "app-name",
		[SORT_SYMBOL] = "symbol", [SORT_DEBUG] = "debug", [SORT_VMA] = "vma",
	};
	AUTO(term_free) struct term names = { 0 };
	term_add_list(&names, call->text);
	vector_for_each(name, &names)
		vector_push(&options->report.sort, OPTIONS_CHOOSE("--sort", name->text, keys));
}

#define OPT_INPUT struct options
static const struct option_row rows[] = {
	{ .doc = "Layouts (the default has a row for each image):", .group = 1 },
	{ "symbols", 'l', NULL, "A row for each symbol", OPT_FLAG(report.symbols) },
	{ "details", 'd', NULL, "A row for each symbol, and each address in it",
	  OPT_FLAG(report.details) },
	{ "callgraph", 'c', NULL, "Each symbol with its callers and callees",
	  OPT_FLAG(report.callgraph) },
	{ "xml", 'X', NULL, "XML, to OProfile's schema", OPT_FLAG(report.xml) },
	{ .doc = "Columns and order:", .group = 2 },
	{ "debug-info", 'g', NULL, "Add the file and line", OPT_FLAG(report.debug_info) },
	{ "show-address", 'w', NULL, "Add the address", OPT_FLAG(report.shows_address) },
	{ "accumulated", 'a', NULL, "Add running totals", OPT_FLAG(report.accumulated) },
	{ "global-percent", '%', NULL, "Give nested rows as shares of the total",
	  OPT_FLAG(report.global_percent) },
	{ "long-filenames", 'f', NULL, "Show full paths", OPT_FLAG(report.long_filenames) },
	{ "no-header", 'n', NULL, "Show only the rows", OPT_FLAG(report.no_header) },
	{ "sort", 's', "LIST", "By sample, symbol, image, app-name, vma or debug", add_sort_keys },
	{ "reverse-sort", 'r', NULL, "The other way round", OPT_FLAG(report.reverse_sort) },
	{ "output-file", 'o', "FILE", "Write to FILE", OPT_PATH(output_path) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(selection_symbols_option_set, selection) },
		      { OPT_CHILD(selection_option_set, selection) } },
	.args_doc = "[SPECIFICATION]",
	.doc = "Show the samples of a session, as OProfile did.\v"
	       "SPECIFICATION is any of: BINARY, image:LIST, image-exclude:LIST, lib-image:LIST, "
	       "lib-image-exclude:LIST, session:LIST, session-exclude:LIST, archive:DIR, event:NAME, "
	       "count:N, unit-mask:N, cpu:LIST, tgid:LIST and tid:LIST. With -l, COMMON { A } { B } "
	       "shows the change from A to B.\n\n"
	       "Examples:\n"
	       "  opreport --symbols --threshold 1 ./demo\n"
	       "  opreport -l ./demo { session:previous } { session:current }",
};

static void check_options(const struct options *options)
{
	const struct op_report_options *report = &options->report;
	const struct selection_options *selection = &options->selection;
	bool compares = selection->specifications.count > 1, images = !report->symbols;
	const struct {
		bool applies;
		const char *message;
	} mistakes[] = {
		{ report->callgraph && report->details,
		  "--callgraph is incompatible with --details" },
		{ report->xml && report->accumulated, "--xml is incompatible with --accumulated" },
		{ report->xml && report->global_percent,
		  "--xml is incompatible with --global-percent" },
		{ compares && (report->callgraph || report->details || report->xml),
		  "differential profiles are incompatible with --callgraph, --details and --xml" },
		{ images && compares, "differential profiles are meaningless without --symbols" },
		{ images && report->debug_info, "--debug-info is meaningless without --symbols" },
		{ images && report->shows_address,
		  "--show-address is meaningless without --symbols" },
		{ images && report->accumulated, "--accumulated is meaningless without --symbols" },
		{ images && selection->included.count,
		  "--include-symbols is meaningless without --symbols" },
		{ images && selection->excluded.count,
		  "--exclude-symbols is meaningless without --symbols" },
		{ report->global_percent && !(images || report->details || report->callgraph),
		  "--global-percent is meaningless with --symbols and without --details or --callgraph" },
	};
	array_for_each(mistake, mistakes) {
		if (mistake->applies)
			options_fail("%s", mistake->message);
	}
}

static void finish_options(struct options *options)
{
	struct op_report_options *report = &options->report;
	report->symbols |= report->details || report->callgraph || report->xml;
	report->shows_address |= report->details;
	// A symbol that is left out may still call, or be called by, one that is not.
	options->selection.keeps_all_symbols = report->callgraph;
	check_options(options);
	if (report->xml && report->sort.count) {
		tool_say("warning: --sort is ignored with --xml");
		report->sort.count = 0;
	}
}

static void options_deinit(struct options *options)
{
	selection_options_deinit(&options->selection);
	vector_free(&options->report.sort);
	free(options->output_path);
}

struct selections {
	struct selection items[2];
	size_t count;
};

static void selections_deinit(struct selections *selections)
{
	array_for_each(selection, selections->items)
		selection_deinit(selection);
}

static bool separates_threads(const struct selection *selection)
{
	vector_for_each(slice, &selection->slices) {
		if (slice->setup.separate & OP_SEPARATE_THREAD)
			return !(selection->options->merge & MERGE_TID);
	}
	return false;
}

static struct error *put_report(const struct op_report *report)
{
	const struct op_model *model = report->model;
	if (report->options->xml)
		return report_put_xml(report);
	TRY(columns_check_one_axis(&model->columns));
	if (!report->options->no_header)
		columns_put_header(&report->out->text, &model->columns, &model->selection->cpu);
	if (report->options->symbols)
		report_put_symbols(report);
	else
		report_put_images(report);
	return NULL;
}

static struct error *run(const struct options *options)
{
	const struct op_report_options *asked = &options->report;
	AUTO(selections_deinit)
	struct selections selections = { .count = options->selection.specifications.count };
	for (size_t i = 0; i < selections.count; i++)
		TRY(selection_load(&selections.items[i], &options->selection, i));

	struct op_model_request request = {
		.addresses = asked->details,
		.arcs = asked->callgraph,
		.by_thread = asked->xml && separates_threads(selections.items),
		.by_full_path = asked->long_filenames,
	};
	AUTO(op_model_deinit) struct op_model model = { 0 };
	TRY(op_model_init(&model, request, selections.items, selections.count));

	AUTO(output_abandon) struct output out = reading_stdout();
	if (options->output_path)
		TRY(output_open(options->output_path, &out));
	TRY(put_report(&(struct op_report){ asked, &model, &out }));
	return output_flush(&out);
}

int command_opreport(int argc, char **argv)
{
	AUTO_BUFFER struct buffer command_line = { 0 };
	for (int i = 0; i < argc; i++)
		buffer_printf(&command_line, "%s ", i ? argv[i] : "opreport");
	AUTO(options_deinit)
	struct options options = { .selection.allows_difference = true,
				   .report.command_line = buffer_text(&command_line) };
	tool_parse(&option_set, argc, argv, &options);
	finish_options(&options);
	return selection_finish(run(&options));
}
