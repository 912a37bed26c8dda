// sonde record: samples a command's stacks into a capture.
#include "cli/event_options.h"
#include "cli/options.h"
#include "cli/reading.h"
#include "cli/run.h"
#include "cli/scope_options.h"
#include "engine/perf/sampler.h"
#include "engine/ptrace/timer.h"

#define DEFAULT_FREQUENCY_HZ 999

enum {
	DURATION = 0x100,
	ENGINE,
	WALL,
};

static const struct sampling_engine {
	const char *name;
	struct error *(*create)(const struct sampling_setup *setup, struct engine **ret);
} engines[] = {
	{ "auto" },
	{ "perf", sampler_create },
	{ "ptrace", ptrace_timer_create },
};

enum {
	ENGINE_AUTO,
	ENGINE_PERF,
	ENGINE_PTRACE,
};

struct settings {
	struct run run; // first, so that its hooks lead back here
	struct sampling_setup setup;
	size_t engine;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE, or - for standard output (" DEFAULT_CAPTURE ")" },
	{ "freq", 'F', "HZ", 0, "Samples for each second of CPU time (999)" },
	{ "wall", WALL, NULL, 0, "Sample where threads wait, as well as where they run" },
	{ "engine", ENGINE, "NAME", 0, "perf or ptrace; by default, the first that works" },
	{ "duration", DURATION, "TIME", 0, "Stop after this long: 10, 500ms, 2m" },
	{ "quiet", 'q', NULL, 0, "Print errors only" },
	{ NULL, 'g', NULL, OPTION_HIDDEN }, // perf's habit: we always take stacks
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;
	switch (key) {
	case 'o':
		settings->run.output = arg;
		return 0;
	case 'F':
		settings->setup.frequency_hz = options_number("-F", arg, 1, 100000);
		return 0;
	case WALL:
		settings->setup.wall = true;
		return 0;
	case ENGINE:
		settings->engine = OPTIONS_CHOOSE("--engine", arg, engines);
		return 0;
	case DURATION:
		settings->run.duration_ns = options_time_ns("--duration", arg);
		if (!settings->run.duration_ns)
			options_fail("--duration must be more than 0");
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &settings->run.scope;
		state->child_inputs[1] = &settings->setup;
		return 0;
	case 'q':
		settings->run.quiet = true;
		return 0;
	case 'g':
		return 0;
	case ARGP_KEY_ARG:
		settings->run.command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = (const struct argp_child[]){ { &scope_argp, 0, "What to sample:", 1 },
						 { &sampling_event_argp },
						 { 0 } },
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run COMMAND and sample the call stacks of its threads and children.\v"
	       "An existing FILE becomes FILE.old. The exit status is COMMAND's.\n\n"
	       "Example:\n"
	       "  sonde record -- xz -k big.tar\n"
	       "  sonde report",
};

static struct error *start_engine(struct settings *settings, size_t index)
{
	struct run *run = &settings->run;
	run_begin_capture(run, engines[index].name);
	settings->setup.recorder = run->recorder;
	settings->setup.scope = &run->scope;
	// Nobody expects a profile of the machine to touch each of its processes.
	settings->setup.never_stops = run->scope.kind == SCOPE_MACHINE;
	return engines[index].create(&settings->setup, &run->engine);
}

static struct error *start(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	struct error *err = start_engine(settings, settings->engine ?: ENGINE_PERF);
	bool is_denied = err && (err->code == EACCES || err->code == EPERM || err->code == ENOSYS);
	if (!is_denied || settings->engine || run->scope.kind >= SCOPE_CGROUP ||
	    !event_options_allow_timer(&settings->setup))
		return err;

	AUTO(error_cleanup) struct error *denial = err;
	AUTO(error_cleanup) struct error *second = start_engine(settings, ENGINE_PTRACE);
	if (second && string_equal(second->cause, denial->cause))
		return TAKE(second);
	if (second)
		return error_create(second->code, second->remedy, "cannot sample: %s, and %s",
				    denial->cause, second->cause);
	notes_add(&run->recorder->notes, "using the ptrace timer: %s", denial->cause);
	return NULL;
}

static void summarize(struct run *run)
{
	if (run->file.path && !run->quiet)
		print_record_summary(run->file.path);
}

int command_record(int argc, char **argv)
{
	static const struct run_ops ops = { .start = start, .summarize = summarize };
	struct settings settings = {
		.run = { .output = DEFAULT_CAPTURE, .shows_status = true },
	};
	options_parse(&argp, argc, argv, &settings);
	struct scope *scope = &settings.run.scope;
	if (scope->kind == SCOPE_COMMAND && scope->cpus.count) // as perf has it
		scope->kind = SCOPE_MACHINE;
	if (!settings.run.command && scope->kind == SCOPE_COMMAND)
		options_fail(
			"record needs a command to run, as in `sonde record -- ls -R`, or -p PID");
	if (settings.engine == ENGINE_PTRACE && !event_options_allow_timer(&settings.setup))
		options_fail("the ptrace engine has only a timer: drop %s",
			     settings.setup.branch_filter ? "-b and -j" : "-e and -c");
	if (settings.setup.period && settings.setup.frequency_hz)
		options_fail("-c and -F cannot be combined");
	settings.setup.frequency_hz = settings.setup.frequency_hz ?: DEFAULT_FREQUENCY_HZ;
	int status = run_main(&settings.run, &ops);
	event_specs_free(&settings.setup.events);
	return status;
}
