// sonde stat: counts events.
#include "cli/options/events.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/scope.h"
#include "cli/run.h"
#include "cli/stat_layout.h"

#define DEFAULT_EVENTS                                            \
	"task-clock,context-switches,cpu-migrations,page-faults," \
	"cycles,instructions,branches,branch-misses"

enum {
	DURATION = 0x100,
};

struct settings {
	struct run run; // first, so that its hooks lead back here
	struct event_specs events;
	const char *path;
	bool json;
	struct output out;
	struct counts counts;
};

static const struct argp_option options[] = {
	{ "event", 'e', "EVENT,...", 0, "Count these, as `sonde events` lists them" },
	{ "output", 'o', "FILE", 0, "Write to FILE, or - for standard output, not standard error" },
	OPTIONS_TEXT_OR_JSON('f'),
	{ "duration", DURATION, "TIME", 0, "Stop after this long: 10, 500ms, 2m" },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;
	switch (key) {
	case 'e':
		event_options_add(&settings->events, arg);
		return 0;
	case 'o':
		settings->path = arg;
		return 0;
	case 'f':
		settings->json = options_is_json(arg);
		return 0;
	case DURATION:
		settings->run.duration_ns = options_positive_time_ns("--duration", arg);
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &settings->run.scope;
		return 0;
	case ARGP_KEY_ARG:
		settings->run.command = options_take_command(state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = (const struct argp_child[]){ { &scope_argp, 0, "What to count:", 1 }, { 0 } },
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run COMMAND and count the events of its threads and children.\v"
	       "The exit status is COMMAND's.\n\n"
	       "Examples:\n"
	       "  sonde stat -- xz -k big.tar\n"
	       "  sonde stat -e cycles,instructions -p 1234 --duration 5",
};

static struct error *start(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	// Opening a FIFO or a locked name takes time, which must not count as elapsed.
	if (settings->path && string_equal(settings->path, "-"))
		settings->out = reading_stdout();
	else if (settings->path)
		TRY(output_open(settings->path, &settings->out));
	run_begin_capture(run, "perf");
	return counter_create(&run->scope, &settings->events, &settings->counts, &run->engine);
}

static struct error *finish(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	AUTO(scope_words_free) char **words = scope_words(&run->scope, run->command);
	struct screen screen = reading_screen(settings->out.fd, NULL);
	if (settings->json)
		stat_put_json(&settings->out.text, words, &settings->counts);
	else
		stat_put_text(&settings->out.text, &screen, words, &settings->counts);
	return output_flush(&settings->out);
}

int command_stat(int argc, char **argv)
{
	static const struct run_ops ops = { .start = start, .finish = finish };
	struct settings settings = { .run.only_counts = true,
				     .out = { STDERR_FILENO, "standard error" } };
	options_parse(&argp, argc, argv, &settings);
	if (!settings.events.count)
		event_options_add(&settings.events, DEFAULT_EVENTS);
	struct scope *scope = &settings.run.scope;
	if (scope->kind == SCOPE_COMMAND && scope->cpus.count) // as perf has it
		scope->kind = SCOPE_MACHINE;
	if (!settings.run.command && scope->kind == SCOPE_COMMAND)
		options_fail("stat needs a command to run, as in `sonde stat -- ls -R`, or -p PID");
	int status = run_main(&settings.run, &ops);
	output_abandon(&settings.out);
	counts_deinit(&settings.counts);
	event_specs_free(&settings.events);
	return status;
}
