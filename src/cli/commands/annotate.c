// sonde annotate
#include <sys/stat.h>

#include "cli/options/artifacts.h"
#include "cli/options/options.h"
#include "view/annotate/folder.h"
#include "view/annotate/layout.h"

struct annotate_options {
	struct profile_request request;
	struct artifacts_options artifacts;
	struct layout_options layout;
	enum syntax syntax;
	const char *function; // NULL for the hottest
	const char *folder;
};

// Whether an operand is a capture rather than a function. That a file has the name is not enough,
// since a program is often named after one of its functions.
static bool names_capture(const char *word)
{
	struct stat st;
	return string_equal(word, "-") || ends_with(word, ".data") || ends_with(word, ".archive") ||
	       capture_is_at(word) || (stat(word, &st) == 0 && S_ISFIFO(st.st_mode));
}

static void take_function(struct option_call *call)
{
	struct annotate_options *options = call->input;
	call->declines = options->function || names_capture(call->text);
	if (!call->declines)
		options->function = call->text;
}

static void set_folder(struct option_call *call)
{
	struct annotate_options *options = call->input;
	options->folder = artifacts_output_dir(&options->artifacts, call->text);
}

static const char *const syntaxes[] = { "intel", "att" };

#define OPT_INPUT struct annotate_options
static const struct option_row rows[] = {
	{ "source", 's', NULL, "Show source lines (the default, where there are any)",
	  OPT_FLAG(layout.source) },
	{ "assembly", 'a', NULL, "Show instructions; with -s, below their lines",
	  OPT_FLAG(layout.assembly) },
	{ "all", 0, NULL, "Do not fold the cold stretches", OPT_FLAG(layout.all) },
	{ "syntax", 0, "SYNTAX", "For x86: intel (the default) or att",
	  OPT_CHOICE(syntax, syntaxes) },
	{ "output-dir", 'o', "DIR", "Write an annotated copy of each source file below DIR",
	  set_folder },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands.handle = take_function,
	.children = { { OPT_CHILD(reading_files_option_set, request) },
		      { OPT_CHILD(reading_filter_option_set, request) },
		      { OPT_CHILD(artifacts_option_set, artifacts) } },
	.args_doc = "[FUNCTION] [FILE...]",
	.doc = "Show the hot lines and instructions of a function, by default the hottest.\n" READING_FILES_HELP
	       "\vExamples:\n"
	       "  sonde annotate\n"
	       "  sonde annotate -sa parse_line old.data\n"
	       "  sonde annotate --base-dirs /build --search-dirs ~/src --output-dir annotated",
};

static struct error *choose(const struct annotate_options *options, const struct profile *profile,
			    bool *subjects)
{
	if (options->function)
		return filter_mark_functions(profile, options->function, subjects);
	subjects[listing_hottest(profile)] = true;
	return NULL;
}

static struct error *check_profile(const struct profile *profile)
{
	if (!profile->entries.count) {
		reading_warn(profile);
		return error_create(ENODATA, "record for longer, or raise -F",
				    "the capture has no samples to annotate");
	}
	if (listing_hottest(profile))
		return NULL;
	if (profile_form(profile)->has_syscalls)
		return error_create(ENODATA, "trace again with --stacks",
				    "the trace has no stacks, so no code to annotate");
	return error_create(ENODATA, "`sonde report` says what was missed",
			    "the samples have no addresses, so no code to annotate");
}

// NULL unless the samples came with branch stacks, and the filters can apply to those.
static struct profile *load_branch_stacks(const struct annotate_options *options,
					  const struct profile *samples)
{
	struct profile *profile = NULL;
	if (profile_form(samples)->has_counts || !samples->facts.exact.branches)
		return NULL;
	struct profile_request request = options->request;
	request.prefers_branches = true;
	artifacts_rewind(&options->artifacts);
	AUTO(error_cleanup) struct error *err = reading_load(&request, &profile);
	if (err)
		cli_say("branch counts are left out: %s", err->cause);
	return profile;
}

static struct error *write_folder(const char *path, const struct listing *listing)
{
	AUTO(result_folder_cleanup) struct result_folder *folder = NULL;
	TRY(folder_open(path, &folder));
	AUTO(string_set_free) struct string_set warnings = { 0 };
	size_t count = 0;
	struct error *err = folder_write(folder, listing, &warnings, &count);
	vector_for_each(warning, &warnings.strings)
		cli_say("%s", *warning);
	reading_warn(listing->profile);
	if (err || count)
		return err;
	return error_create(ENOENT,
			    warnings.strings.count ? NULL : "build with -g, and record again",
			    "there is no source file to annotate");
}

static struct error *write_listing(const struct annotate_options *options,
				   const struct listing *listing, const char *remedy)
{
	struct output out = reading_stdout();
	if (!listing->total.samples)
		return error_create(ENOENT,
				    remedy ?: "`sonde report --all` lists the functions that have",
				    "'%s' has no counts among those selected", options->function);
	if (options->folder)
		return write_folder(options->folder, listing);
	struct screen screen = reading_screen(out.fd, NULL);
	layout_write(&out, &screen, listing, options->layout);
	return output_flush(&out);
}

static struct error *annotate(struct annotate_options *options)
{
	AUTO(profile_cleanup) struct profile *profile = NULL;
	TRY(artifacts_load(&options->artifacts, &options->request, &profile));
	AUTO(artifacts_deinit) struct artifacts artifacts = { profile, &options->artifacts.search };
	AUTO(place_resolver_deinit) struct place_resolver resolver = { &artifacts };
	place_resolver_spread_runs(&resolver);
	TRY(check_profile(profile));
	AUTO_FREE bool *subjects = xcalloc(profile->functions.count, sizeof(*subjects));
	TRY(choose(options, profile, subjects));
	const char *remedy = filter_folding_remedy(profile, subjects);

	AUTO(profile_cleanup)
	struct profile *branch_stacks = load_branch_stacks(options, profile);
	struct listing_request request = {
		.subjects = options->folder && !options->function ? NULL : subjects,
		.by_file = options->folder,
		.syntax = options->syntax,
		.branch_stacks = branch_stacks,
	};
	AUTO(listing_deinit) struct listing listing;
	listing_init(&listing, &resolver, &request);
	return write_listing(options, &listing, remedy);
}

int command_annotate(int argc, char **argv)
{
	struct annotate_options options = { 0 };
	options_parse(&option_set, argc, argv, &options);
	if (options.folder && options.layout.assembly)
		options_fail(
			"--output-dir writes source files; for --assembly, redirect the output");
	int status = cli_finish(annotate(&options));
	artifacts_options_deinit(&options.artifacts);
	reading_request_deinit(&options.request);
	return status;
}
