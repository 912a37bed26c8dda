// sonde record: samples a command's stacks into a capture.
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/sampling.h"
#include "cli/options/scope.h"
#include "cli/summary.h"

#define DURATION 0x100

struct settings {
	struct run run; // first, so that its hooks lead back here
	struct sampling sampling;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE, or - for standard output (" DEFAULT_CAPTURE ")" },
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
	case DURATION:
		settings->run.duration_ns = options_positive_time_ns("--duration", arg);
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &settings->run.scope;
		state->child_inputs[1] = &settings->sampling;
		return 0;
	case 'q':
		settings->run.quiet = true;
		return 0;
	case 'g':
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
	.children = (const struct argp_child[]){ { &scope_argp, 0, "What to sample:", 1 },
						 { &sampling_argp },
						 { 0 } },
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run COMMAND and sample the call stacks of its threads and children.\v"
	       "An existing FILE becomes FILE.old. The exit status is COMMAND's.\n\n"
	       "Example:\n"
	       "  sonde record -- xz -k big.tar\n"
	       "  sonde report",
};

static struct error *start(struct run *run)
{
	return sampling_start(&((struct settings *)run)->sampling, run, &run->scope);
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
	int status = run_main(&settings.run, &ops);
	event_specs_free(&settings.sampling.setup.events);
	return status;
}
