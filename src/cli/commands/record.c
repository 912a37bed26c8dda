// sonde record: samples a command's stacks into a capture.
#include "cli/cli.h"
#include "cli/commands/summary.h"
#include "cli/options/options.h"
#include "cli/options/sampling.h"
#include "cli/options/scope.h"

struct record_command {
	struct run run;
	struct sampling_mode sampling;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE, or - for standard output (" DEFAULT_CAPTURE ")" },
	{ "duration", OPTION_RUN_DURATION, "TIME", 0, "Stop after this long: 10, 500ms, 2m" },
	{ "quiet", 'q', NULL, 0, "Print errors only" },
	{ NULL, 'g', NULL, OPTION_HIDDEN },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct record_command *record = state->input;
	if (key != ARGP_KEY_INIT)
		return scope_parse_run_option(&record->run, key, arg, state);
	state->child_inputs[0] = &record->run.scope;
	state->child_inputs[1] = &record->sampling;
	return 0;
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

static void summarize(struct run *run)
{
	if (run->recording.file.path && !run->quiet)
		print_record_summary(run->recording.file.path);
}

int command_record(int argc, char **argv)
{
	static const struct run_hooks hooks = { .summarize = summarize };
	struct record_command record = {
		.run = { &record.sampling.mode, .output = DEFAULT_CAPTURE, .shows_progress = true },
	};
	options_parse(&argp, argc, argv, &record);
	if (!scope_settle(&record.run))
		options_fail(
			"record needs a command to run, as in `sonde record -- ls -R`, or -p PID");
	int status = cli_run(&record.run, &hooks);
	event_specs_free(&record.sampling.setup.events);
	return status;
}
