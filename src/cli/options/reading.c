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

#define NARROWEST_SCREEN 40

static error_t parse_file(int key, char *arg, struct argp_state *state)
{
	struct profile_request *request = state->input;
	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = request;
		return 0;
	}
	if (key == 'e') {
		request->event = arg;
		return 0;
	}
	if (key != 'i' && key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	vector_for_each(source, &request->sources) {
		if (string_equal(arg, "-") && string_equal(source->name, "-"))
			options_fail("standard input can be read only once");
	}
	vector_push(&request->sources, source_of_path(arg));
	return 0;
}

const struct argp reading_files_argp = {
	.options =
		(const struct argp_option[]){
			{ "input", 'i', "FILE", 0, "Read FILE, like a FILE argument" },
			{ "event", 'e', "NAME", 0, "Read this event, not the capture's first" },
			{ 0 },
		},
	.parser = parse_file,
	.children = (const struct argp_child[]){ { &session_argp }, { 0 } },
};

enum {
	OPTION_IMAGE = 0x1000,
	OPTION_FUNCTION,
	OPTION_FROM,
	OPTION_TO,
	OPTION_WEIGHT,
	OPTION_STATE,
	OPTION_ON_CPU,
	OPTION_OFF_CPU,
};

void reading_add_list(struct words *words, const char *option, char *list)
{
	for (const char *word; (word = strsep(&list, ","));) {
		if (!*word)
			options_fail("%s takes numbers or names, with a comma between them",
				     option);
		vector_push(words, word);
	}
}

static void set_state(struct filter *filter, enum filter_state state)
{
	if (filter->state && filter->state != state)
		options_fail("choose running or waiting, or neither to see both");
	filter->state = state;
}

static error_t parse_filter(int key, char *arg, struct argp_state *state)
{
	static const char *const weights[] = { "count", "time" };
	static const char *const states[] = { "running", "waiting" };
	struct profile_request *request = state->input;
	struct filter *filter = &request->filter;
	switch (key) {
	case 'p':
		reading_add_list(&filter->processes, "--process", arg);
		return 0;
	case 't':
		reading_add_list(&filter->threads, "--thread", arg);
		return 0;
	case OPTION_IMAGE:
		vector_push(&filter->images, arg);
		return 0;
	case OPTION_FUNCTION:
		vector_push(&filter->functions, arg);
		return 0;
	case OPTION_FROM:
		filter->from_ns = options_time_ns("--from", arg);
		return 0;
	case OPTION_TO:
		filter->to_ns = options_time_ns("--to", arg);
		if (!filter->to_ns)
			options_fail("--to must be later than the start");
		return 0;
	case OPTION_STATE:
		set_state(filter, FILTER_RUNNING + OPTIONS_CHOOSE("--state", arg, states));
		return 0;
	case OPTION_ON_CPU:
	case OPTION_OFF_CPU:
		set_state(filter, key == OPTION_ON_CPU ? FILTER_RUNNING : FILTER_WAITING);
		return 0;
	case OPTION_WEIGHT:
		request->weigh_by_time = OPTIONS_CHOOSE("--weight", arg, weights);
		return 0;
	case ARGP_KEY_END:
		if (filter->to_ns && filter->to_ns <= filter->from_ns)
			options_fail("--to must be later than --from");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp reading_filter_argp = {
	.options =
		(const struct argp_option[]){
			{ NULL, 0, NULL, 0, "Filters (a NAME may hold * and ?):", 3 },
			{ "process", 'p', "PID|NAME", 0, "Only these processes (a comma list)" },
			{ "pid", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN },
			{ "thread", 't', "TID|NAME", 0, "Only these threads (a comma list)" },
			{ "tid", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN },
			{ "image", OPTION_IMAGE, "NAME", 0,
			  "Only samples running in this program or library" },
			{ "function", OPTION_FUNCTION, "NAME", 0,
			  "Only samples with this function in their stack" },
			{ "from", OPTION_FROM, "TIME", 0, "Only from TIME on: 2.5, 300ms, 1m" },
			{ "to", OPTION_TO, "TIME", 0, "Only before TIME" },
			{ "state", OPTION_STATE, "STATE", 0,
			  "After --wall: only running, or waiting" },
			{ "on-cpu", OPTION_ON_CPU, NULL, 0, "The same as --state running" },
			{ "off-cpu", OPTION_OFF_CPU, NULL, 0, "The same as --state waiting" },
			{ NULL, 0, NULL, 0, "For a trace of system calls:", 4 },
			{ "weight", OPTION_WEIGHT, "KIND", 0,
			  "Sum their count (the default) or time" },
			{ 0 },
		},
	.parser = parse_filter,
};

const struct argp_child reading_files[] = { { &reading_files_argp }, { 0 } };
const struct argp_child reading_files_and_filters[] = { { &reading_files_argp },
							{ &reading_filter_argp },
							{ 0 } };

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
