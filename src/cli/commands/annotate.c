// sonde annotate
#include <sys/stat.h>

#include "cli/options/artifacts.h"
#include "cli/options/options.h"
#include "view/annotate/folder.h"
#include "view/annotate/layout.h"

enum {
	OPTION_ALL = 0x100,
	OPTION_SYNTAX,
};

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

static error_t parse(int key, char *arg, struct argp_state *state)
{
	static const char *const syntaxes[] = { "intel", "att" };
	struct annotate_options *options = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = &options->request;
		state->child_inputs[2] = &options->artifacts;
		return 0;
	case 's':
		options->layout.source = true;
		return 0;
	case 'a':
		options->layout.assembly = true;
		return 0;
	case OPTION_ALL:
		options->layout.all = true;
		return 0;
	case OPTION_SYNTAX:
		options->syntax = OPTIONS_CHOOSE("--syntax", arg, syntaxes);
		return 0;
	case 'o':
		if (!*arg)
			options_fail("--output-dir takes the name of a folder");
		options->folder = artifacts_options_path(&options->artifacts, arg);
		return 0;
	case ARGP_KEY_ARG:
		if (options->function || names_capture(arg))
			return ARGP_ERR_UNKNOWN;
		options->function = arg;
		return 0;
	case ARGP_KEY_END:
		if (options->folder && options->layout.assembly)
			options_fail(
				"--output-dir writes source files; for --assembly, redirect the output");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ &reading_files_argp },
	{ &reading_filter_argp },
	{ &artifacts_argp },
	{ 0 },
};

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ "source", 's', NULL, 0,
			  "Show source lines (the default, where there are any)" },
			{ "assembly", 'a', NULL, 0,
			  "Show instructions; with -s, below their lines" },
			{ "all", OPTION_ALL, NULL, 0, "Do not fold the cold stretches" },
			{ "syntax", OPTION_SYNTAX, "SYNTAX", 0,
			  "For x86: intel (the default) or att" },
			{ "output-dir", 'o', "DIR", 0,
			  "Write an annotated copy of each source file below DIR" },
			{ 0 },
		},
	.parser = parse,
	.args_doc = "[FUNCTION] [FILE...]",
	.doc = "Show the hot lines and instructions of a function, by default the hottest.\n" READING_FILES_HELP
	       "\vExamples:\n"
	       "  sonde annotate\n"
	       "  sonde annotate -sa parse_line old.data\n"
	       "  sonde annotate --base-dirs /build --search-dirs ~/src --output-dir annotated",
	.children = children,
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
				   const struct listing *listing)
{
	struct output out = reading_stdout();
	if (!listing->total.samples)
		return error_create(ENOENT, "`sonde report --all` lists the functions that have",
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
	return write_listing(options, &listing);
}

int command_annotate(int argc, char **argv)
{
	struct annotate_options options = { 0 };
	options_parse(&argp, argc, argv, &options);
	int status = cli_finish(annotate(&options));
	artifacts_options_deinit(&options.artifacts);
	reading_request_deinit(&options.request);
	return status;
}
