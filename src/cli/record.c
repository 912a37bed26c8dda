// sonde record: samples a command's stacks into a capture.
#include "cli/options.h"
#include "cli/reading.h"
#include "cli/run.h"
#include "engine/perf/sampler.h"

#define DEFAULT_FREQUENCY_HZ 999

struct settings {
	struct run run; // first, so that its hooks lead back here
	uint32_t frequency_hz;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE, or - for standard output (" DEFAULT_CAPTURE ")" },
	{ "freq", 'F', "HZ", 0, "Samples for each second of CPU time (999)" },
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
		settings->frequency_hz = options_number("-F", arg, 1, 100000);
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
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run COMMAND and sample the call stacks of its threads and children.\v"
	       "An existing FILE becomes FILE.old. The exit status is COMMAND's.\n\n"
	       "Example:\n"
	       "  sonde record -- xz -k big.tar\n"
	       "  sonde report",
};

static struct error *start(struct run *run)
{
	const struct settings *settings = (const struct settings *)run;
	run_begin_capture(run, "perf");
	return sampler_create(run->recorder, &run->scope, settings->frequency_hz, &run->engine);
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
		.frequency_hz = DEFAULT_FREQUENCY_HZ,
	};
	options_parse(&argp, argc, argv, &settings);
	if (!settings.run.command)
		options_fail("record needs a command to run, as in `sonde record -- ls -R`");
	return run_main(&settings.run, &ops);
}
