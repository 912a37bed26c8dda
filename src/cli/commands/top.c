// sonde top: browses a live recording, or captures, in the terminal.
#include "cli/options/artifacts.h"
#include "cli/options/options.h"
#include "cli/options/sampling.h"
#include "cli/options/scope.h"
#include "cli/options/session.h"
#include "top/live.h"

// Captures, as a browser's source.
struct top_files {
	struct top_source source; // first, so that its operations lead back here
	struct profile_request request;
	struct artifacts_options artifacts;
};

#define OPT_INPUT struct top_live
static const struct option_row live_rows[] = {
	{ "output", 'o', "FILE", "The name that the key w offers (" DEFAULT_CAPTURE ")",
	  OPT_TEXT(source.save_path) },
	OPT_FRAMES(frames),
	{ NULL, 'g', .flags = OPTION_HIDDEN }, // perf's; sonde always takes stacks
};

static const struct option_set live_option_set = {
	OPT_ROWS(live_rows),
	.operands = { OPT_COMMAND(run.command) },
	.children = { { OPT_CHILD(scope_option_set, run.scope), "What to sample:", 1 },
		      { OPT_CHILD(sampling_option_set, sampling) } },
	.args_doc = "[-- COMMAND [ARG...]]\nFILE...",
	.doc = "Watch the hot functions of COMMAND, of running processes or, by default, of the "
	       "machine. With FILE, browse a capture; `sonde top FILE --help` lists the filters.\v"
	       "The key ? lists the keys. COMMAND's output is printed when sonde ends, and the exit "
	       "status is COMMAND's.\n\n"
	       "Examples:\n"
	       "  sonde top -- make -j8\n"
	       "  sonde top -p $(pgrep -d, postgres)\n"
	       "  sonde top sonde.data",
};

#undef OPT_INPUT
#define OPT_INPUT struct top_files
static const struct option_set files_option_set = {
	.children = { { OPT_CHILD(reading_files_option_set, request) },
		      { OPT_CHILD(reading_filter_option_set, request) },
		      { OPT_CHILD(artifacts_option_set, artifacts) } },
	.args_doc = "FILE...",
	.doc = "Browse the functions, calls and code of captures or archives. FILE may be - for "
	       "standard input. Several are summed.\vExample:\n"
	       "  sonde top --process cc1plus build.data",
};

// -p, -t and -e mean one thing for a recording and another for files, so this comes before parsing.
static bool names_files(int argc, char **argv)
{
	// -b has a value only for files. That value then passes for a file, which has the same
	// effect.
	const struct option_set both = { .children = { { &live_option_set },
						       { &files_option_set } } };
	for (int i = 1; i < argc && !string_equal(argv[i], "--"); i++) {
		const char *word = argv[i];
		if (word[0] != '-' || !word[1] || starts_with(word, "-i") ||
		    starts_with(word, "--input") || starts_with(word, "--session"))
			return true;
		i += options_awaits_value(&both, word);
	}
	return false;
}

// A command's own output may be going to a file.
static struct error *open_terminal(bool has_command, struct terminal **ret)
{
	int fd = has_command && !isatty(STDOUT_FILENO) ? STDERR_FILENO : STDOUT_FILENO;
	if (!isatty(fd))
		return error_create(ENOTTY,
				    "give ssh -t, or use `sonde record` and `sonde report` instead",
				    "top needs a terminal, and standard output is not one");
	return terminal_create(fd, reading_screen(fd, NULL), ret);
}

static struct error *load(struct top_source *source, const struct profile_request *request,
			  struct profile **ret)
{
	artifacts_rewind(&((struct top_files *)source)->artifacts);
	struct profile_request copy = *request;
	return reading_load(&copy, ret);
}

static struct error *load_first(struct top_files *files, struct profile **ret)
{
	struct error *err = artifacts_load(&files->artifacts, &files->request, ret);
	const char *first = files->request.sources.items[0].name;
	if (err && !string_equal(first, "-") && !capture_is_at(first) && !strstr(first, ".data") &&
	    !strstr(first, "/" SESSION_SAMPLES "/"))
		err->remedy = "to run a command, put -- before it";
	TRY(err);
	if (!profile_form(*ret)->has_counts)
		return NULL;
	// Exact counts came by instruction, and the list needs them by function.
	profile_destroy(TAKE(*ret));
	files->request.per_instruction = false;
	return load(&files->source, &files->request, ret);
}

static struct error *browse(struct top_files *files, struct terminal *terminal)
{
	static const struct top_source_ops ops = { load };
	files->source = (struct top_source){ &ops, &files->request, &files->artifacts.search };
	struct profile *profile = NULL;
	TRY(load_first(files, &profile));
	struct browser *browser = browser_create(&files->source, profile);
	AUTO(signals_deinit) struct signals signals = { .fd = -1 };
	struct top_screen *screen = NULL;
	struct error *err = signals_init(&signals, SIGNALS_OF_COMMAND) ?:
				    top_screen_create(terminal, browser, &screen);
	err = err ?: top_screen_await(screen, &signals);
	top_screen_destroy(screen);
	browser_destroy(browser);
	return err;
}

static int top_of_files(int argc, char **argv)
{
	struct top_files files = { 0 };
	struct terminal *terminal = NULL;
	options_parse(&files_option_set, argc, argv, &files);
	int status = cli_finish(open_terminal(false, &terminal) ?: browse(&files, terminal));
	terminal_destroy(terminal);
	artifacts_options_deinit(&files.artifacts);
	reading_request_deinit(&files.request);
	return status;
}

int command_top(int argc, char **argv)
{
	if (names_files(argc, argv))
		return top_of_files(argc, argv);
	struct top_live top = { .source.save_path = DEFAULT_CAPTURE,
				.sampling.mode.ops = &sampling_ops };
	options_parse(&live_option_set, argc, argv, &top);
	struct scope *scope = &top.run.scope;
	top.has_default_target = !top.run.command && scope->kind == SCOPE_COMMAND;
	if (!scope_settle(&top.run))
		scope->kind = SCOPE_MACHINE;

	struct run_outcome outcome = { 0 };
	int status = cli_finish(open_terminal(top.run.command, &top.terminal) ?:
					top_live_run(&top, &cli_reporter, &outcome));
	terminal_destroy(top.terminal);
	event_specs_free(&top.sampling.setup.events);
	id_list_free(&scope->ids);
	id_list_free(&scope->cpus);
	return status ?: outcome.command_status ?: outcome.has_failed;
}
