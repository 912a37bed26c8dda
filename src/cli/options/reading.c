#include "cli/options/reading.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/session.h"
#include "engine/import/importer.h"
#include "image/demangle.h"
#include "syscall/decode.h"
#include "target/procfs/proc.h"
#include "view/facts/facts.h"
#include "view/status/summary.h"

#define NARROWEST_SCREEN 40

static void add_file(struct option_call *call)
{
	struct profile_request *request = call->input;
	vector_for_each(source, &request->sources) {
		if (string_equal(call->text, "-") && string_equal(source->name, "-"))
			options_fail("standard input can be read only once");
	}
	vector_push(&request->sources, source_of_path(call->text));
}

#define OPT_INPUT struct profile_request
static const struct option_row file_rows[] = {
	{ "input", 'i', "FILE", "Read FILE, like a FILE argument", add_file },
	{ "event", 'e', "NAME", "Read this event, not the capture's first", OPT_TEXT(event) },
};

const struct option_set reading_files_option_set = {
	OPT_ROWS(file_rows),
	.operands.handle = add_file,
	.children = { { &session_option_set } },
};

static void set_state(struct option_call *call)
{
	struct profile_request *request = call->input;
	static const char *const states[] = { "running", "waiting" };
	enum filter_state state =
		call->text ? FILTER_RUNNING + OPTIONS_CHOOSE("--state", call->text, states) :
			     (size_t)call->row->tag;
	if (request->filter.state && request->filter.state != state)
		options_fail("choose running or waiting, or neither to see both");
	request->filter.state = state;
}

static void set_to(struct option_call *call)
{
	struct profile_request *request = call->input;
	request->filter.to_ns = options_time_ns("--to", call->text);
	if (!request->filter.to_ns)
		options_fail("--to must be later than the start");
}

static void check_times(void *input)
{
	const struct profile_request *request = input;
	if (request->filter.to_ns && request->filter.to_ns <= request->filter.from_ns)
		options_fail("--to must be later than --from");
}

static const char *const weights[] = { "count", "time" };

static const struct option_row filter_rows[] = {
	{ .doc = "Filters (a NAME may hold * and ?):", .group = 3 },
	{ "process", 'p', "PID|NAME", "Only these processes (a comma list)",
	  OPT_LIST(filter.processes) },
	{ "pid", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "thread", 't', "TID|NAME", "Only these threads (a comma list)",
	  OPT_LIST(filter.threads) },
	{ "tid", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "image", 0, "NAME", "Only samples running in this program or library",
	  OPT_APPEND(filter.images) },
	{ "function", 0, "NAME", "Only samples with this function in their stack",
	  OPT_APPEND(filter.functions) },
	{ "from", 0, "TIME", "Only from TIME on: 2.5, 300ms, 1m",
	  OPT_UINT64(filter.from_ns, options_time_ns) },
	{ "to", 0, "TIME", "Only before TIME", set_to },
	{ "state", 0, "STATE", "After --wall: only running, or waiting", set_state },
	{ "on-cpu", 0, NULL, "The same as --state running", set_state, FILTER_RUNNING },
	{ "off-cpu", 0, NULL, "The same as --state waiting", set_state, FILTER_WAITING },
	{ .doc = "For a trace of system calls:", .group = 4 },
	{ "weight", 0, "KIND", "Sum their count (the default) or time",
	  OPT_CHOICE(weigh_by_time, weights) },
};

const struct option_set reading_filter_option_set = {
	OPT_ROWS(filter_rows),
	.finish = check_times,
};

void reading_request_deinit(struct profile_request *request)
{
	vector_free(&request->sources);
	filter_deinit(&request->filter);
}

// Damage to a perf.data is reported while it is converted, and would be again among the notes.
static void say_once(const char *text)
{
	static struct string_set said;
	if (!string_set_find(&said, text))
		cli_say("%s", string_set_intern(&said, text));
}

// Not every output format has a place for notes, and one about damage must not be missed.
static void say_damage(const char *note, bool is_damage)
{
	if (is_damage)
		say_once(note);
}

struct error *reading_convert(int fd, struct span start, const char *name, int *ret_fd)
{
	proc_raise_file_limit();
	return import_to_temporary(fd, start, name, say_damage, ret_fd);
}

void reading_default_source(struct profile_request *request)
{
	if (!request->sources.count)
		vector_push(&request->sources, source_of_file(DEFAULT_CAPTURE));
}

struct error *reading_load(struct profile_request *request, struct profile **ret)
{
	reading_default_source(request);
	request->demangle = demangle;
	request->put_call_name = syscall_put_name;
	return profile_load(request, ret);
}

static void say_other_events(const struct profile *profile)
{
	AUTO_BUFFER struct buffer line = { 0 };
	if (facts_put_other_events(&line, &profile->facts))
		cli_say("that is %s; %s", profile->facts.measure.name, buffer_text(&line));
}

bool reading_note_is_routine(const char *note)
{
	return starts_with(note, "using the cpu-clock timer: ");
}

void reading_summarize(const char *path)
{
	AUTO(reading_request_deinit) struct profile_request request = { 0 };
	AUTO(profile_cleanup) struct profile *profile = NULL;
	vector_push(&request.sources, source_of_file(path));
	struct screen screen = reading_screen(STDERR_FILENO, NULL);
	if (!cli_finish(reading_load(&request, &profile)))
		summary_print(profile, path, DEFAULT_CAPTURE, &screen, cli_say);
}

void reading_warn(const struct profile *profile)
{
	vector_for_each(damage, &profile->facts.damage)
		cli_say("%s; using the part before that", (*damage)->cause);
	AUTO_BUFFER struct buffer missed = { 0 };
	if (facts_put_missed(&missed, &profile->facts))
		cli_say("missed: %s", buffer_text(&missed));
	AUTO_BUFFER struct buffer ending = { 0 };
	if (facts_put_ending(&ending, &profile->facts))
		cli_say("%s", buffer_text(&ending));
	vector_for_each(note, &profile->facts.notes) {
		if (!reading_note_is_routine(*note))
			say_once(*note);
	}
	say_other_events(profile);
}

struct output reading_stdout(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return (struct output){ STDOUT_FILENO, "standard output" };
}

bool reading_is_same_file(const char *path, const char *capture)
{
	struct stat out, in;
	int result = string_equal(capture, "-") ? fstat(STDIN_FILENO, &in) : stat(capture, &in);
	return result == 0 && stat(path, &out) == 0 && S_ISREG(out.st_mode) &&
	       in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

bool reading_would_replace(const char *path, const char *capture)
{
	AUTO_FREE char *old = xasprintf("%s.old", path);
	return reading_is_same_file(path, capture) ||
	       (reading_is_same_file(old, capture) && access(path, F_OK) == 0);
}

// Asking setlocale() would load the locale's files, for this one fact.
static bool locale_is_utf8(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	array_for_each(variable, variables) {
		const char *value = getenv(*variable);
		if (value && *value)
			return strcasestr(value, "UTF-8") || strcasestr(value, "utf8");
	}
	return false;
}

static size_t dimension(const char *variable, size_t of_terminal, size_t usual)
{
	unsigned long wanted = strtoul(getenv(variable) ?: "", NULL, 10);
	return wanted && wanted <= UINT16_MAX ? wanted : of_terminal ?: usual;
}

struct screen reading_screen(int fd, size_t *ret_height)
{
	struct winsize size;
	if (ioctl(fd, TIOCGWINSZ, &size) < 0)
		size = (struct winsize){ 0 };
	if (ret_height)
		*ret_height = dimension("LINES", size.ws_row, 24);
	size_t width = dimension("COLUMNS", size.ws_col, 80);
	return (struct screen){ MAX(width, NARROWEST_SCREEN), cli_wants_colour(fd),
				locale_is_utf8() };
}
