// sonde view
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/bundle.h"
#include "base/clock.h"
#include "base/escape.h"
#include "cli/options/options.h"
#include "cli/options/page.h"

// How long to wait for xdg-open or its like. It fails at once, or else may run as long as the
// browser.
#define OPENER_TIMEOUT_NS NS_PER_S

struct view_options {
	struct profile_request request;
	struct page_options page;
	const char *path;
	bool only_writes, merges;
};

static void refuse_stdout(struct option_call *call)
{
	if (string_equal(call->text, "-"))
		options_fail("for a page on standard output, use `sonde export --format html`");
}

#define OPT_INPUT struct view_options
static const struct option_row rows[] = {
	{ "output", 'o', "PAGE", "Write PAGE, instead of the capture's name with .html",
	  refuse_stdout, OPT_TEXT(path) },
	{ "no-open", 0, NULL, "Only print the page's path", OPT_FLAG(only_writes) },
	{ "merge", 0, NULL, "Sum several captures, instead of comparing two", OPT_FLAG(merges) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(reading_files_option_set, request) },
		      { OPT_CHILD(reading_filter_option_set, request) },
		      { OPT_CHILD(page_option_set, page) } },
	.args_doc = "[FILE]\nA B",
	.doc = "Write a capture as one interactive HTML page, and open it in a browser. The page needs "
	       "no network, so it can be copied or mailed.\nFILE is " DEFAULT_CAPTURE
	       " by default. With two, it shows B and the difference from A.\vExamples:\n"
	       "  sonde view\n"
	       "  sonde view --no-source -o slow-start.html start.data\n"
	       "  sonde view sonde.data.old sonde.data",
};

static const char *variable(const char *name)
{
	return getenv(name) ?: "";
}

// Starts the program detached from the terminal, so that it neither writes there nor gets its
// SIGHUP.
static int spawn_detached(const char *program, const char *path, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	sigfillset(&all);
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
	int code = posix_spawnp(ret, program, &actions, &attributes,
				(char *[]){ (char *)program, (char *)path, NULL },
				bundle_caller_environment());
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

static void open_in_browser(const char *path)
{
	const char *opener = *variable("BROWSER") ? variable("BROWSER") : "xdg-open";
	// $BROWSER may be a list, or reach a desktop elsewhere, as it does in an editor's
	// container.
	AUTO_FREE char *program = xstrndup(opener, strcspn(opener, ":"));
	if (!*variable("BROWSER") && !*variable("DISPLAY") && !*variable("WAYLAND_DISPLAY"))
		return cli_say(
			"there is no display here; copy the page to any machine with a browser");
	pid_t pid;
	int status = 0, code = spawn_detached(program, path, &pid);
	for (uint64_t end_ns = now_ns() + OPENER_TIMEOUT_NS;
	     !code && now_ns() < end_ns && !waitpid(pid, &status, WNOHANG);)
		nanosleep(&(struct timespec){ .tv_nsec = 10 * NS_PER_MS }, NULL);
	if (code || status)
		cli_say("%s could not open the page (%s); open it yourself, or set BROWSER",
			program, code ? strerror(code) : "it failed");
}

// The page goes in the current folder, since the capture's may be somebody else's.
static char *usual_path(const char *capture)
{
	const char *name = string_equal(capture, "-") ? DEFAULT_CAPTURE : base_name(capture);
	return xasprintf("%.*s.html", (int)(strlen(name) - (ends_with(name, ".data") ? 5 : 0)),
			 name);
}

// After sudo the page is readable only by root, so the user's own browser, or scp, cannot open it.
static void say_if_only_for_root(const char *path)
{
	struct stat st;
	if (!geteuid() && strtoul(variable("SUDO_UID"), NULL, 10) && stat(path, &st) == 0 &&
	    S_ISREG(st.st_mode) && !st.st_uid && !(st.st_mode & (S_IRGRP | S_IROTH)))
		cli_say("only root can read the page; to make it yours, run `sudo chown %s` on it",
			*variable("SUDO_USER") ? variable("SUDO_USER") : variable("SUDO_UID"));
}

static struct error *view(struct view_options *options)
{
	reading_default_source(&options->request);
	struct sources *sources = &options->request.sources;
	AUTO_FREE char *path =
		options->path ? xstrdup(options->path) : usual_path(vector_last(sources)->name);
	AUTO(output_abandon) struct output page = reading_stdout(), out = page;
	TRY(output_open(path, &page));
	struct source earlier = sources->items[0];
	bool compares = sources->count == 2 && !options->merges;
	if (compares)
		sources->items[0] = sources->items[--sources->count];
	TRY(page_make(&page, &options->page, &options->request, compares ? &earlier : NULL));

	AUTO_FREE char *whole = realpath(path, NULL) ?: xstrdup(path);
	escape_text(&out.text, whole);
	buffer_putc(&out.text, '\n');
	TRY(output_flush(&out));
	say_if_only_for_root(whole);
	if (!options->only_writes)
		open_in_browser(whole);
	return NULL;
}

int command_view(int argc, char **argv)
{
	struct view_options options = { 0 };
	options_parse(&option_set, argc, argv, &options);
	if (options.request.sources.count > 2 && !options.merges)
		options_fail("only two captures can be compared; to sum these, add --merge");
	int status = cli_finish(view(&options));
	artifacts_options_deinit(&options.page.artifacts);
	reading_request_deinit(&options.request);
	return status;
}
