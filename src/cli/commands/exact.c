// sonde calls and sonde branches: follow a program instruction by instruction.
#include "run/modes/exact.h"

#include "cli/commands/branches_print.h"
#include "cli/commands/summary.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/scope.h"

// Reading a long trace back for a summary would take as long as recording it did.
#define MOST_BRANCHES_SUMMED 10000000
// Counts of this size take a second or more to read back.
#define MOST_COUNTS_SUMMED MIB(4)

enum {
	ENGINE = 0x100,
	DURATION,
	INSTR_ATSTART,
	TOGGLE_COLLECT,
	CALLGRIND_OPTION,
	SAMPLE,
	LAST,
	MAX_SIZE,
};

static const char *const engines[] = { "exact", "step", "lbr" };
static const char *const answers[] = { "no", "yes" };

struct exact_command {
	struct run run; // first, so that its hooks lead back here
	struct exact_mode exact;
};

static const struct argp_option shared_options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE, or - for standard output (" DEFAULT_CAPTURE ")" },
	{ "pid", 'p', "PID,...", 0, "Attach to these processes" },
	{ "duration", DURATION, "TIME", 0, "Stop after this long, and let the target run on" },
	{ "instr-atstart", INSTR_ATSTART, "no", 0, "Run natively until `sonde control PID on`" },
	{ "toggle-collect", TOGGLE_COLLECT, "FUNCTION", 0,
	  "Keep only what runs inside FUNCTION, which may hold * and ?" },
	{ "engine", ENGINE, "NAME", 0,
	  "exact, which translates the code; step, which is slow; or for branches lbr, the CPU's own records, which have gaps" },
	{ "quiet", 'q', NULL, 0, "Print errors only" },
	// Options of callgrind's. sonde always does what they ask for.
	{ "dump-instr", CALLGRIND_OPTION, "yes", OPTION_HIDDEN },
	{ "collect-jumps", CALLGRIND_OPTION, "yes", OPTION_HIDDEN },
	{ "separate-threads", CALLGRIND_OPTION, "yes", OPTION_HIDDEN },
	{ 0 },
};

static const struct argp_option branch_options[] = {
	{ "sample", SAMPLE, "N", 0, "Keep the last 32 branches once every N" },
	{ "last", LAST, "N", 0, "Keep only each thread's last N, before it exits or crashes" },
	{ "max-size", MAX_SIZE, "SIZE", 0,
	  "Stop at this size, such as 100M, and let the target finish" },
	{ "input", 'i', "FILE", 0, "Print a saved trace; see `sonde branches -i FILE --help`" },
	{ 0 },
};

static error_t parse_shared(int key, char *arg, struct argp_state *state)
{
	struct exact_command *command = state->input;
	switch (key) {
	case 'p':
		scope_add_processes(&command->run.scope, arg);
		return 0;
	case DURATION:
		command->run.duration_ns = options_time_ns("--duration", arg) ?: 1;
		return 0;
	case INSTR_ATSTART:
		command->exact.setup.starts_off = !OPTIONS_CHOOSE("--instr-atstart", arg, answers);
		return 0;
	case TOGGLE_COLLECT:
		vector_push(&command->exact.log.toggles, arg);
		return 0;
	case ENGINE:
		command->exact.mode.requested = engines[OPTIONS_CHOOSE("--engine", arg, engines)];
		return 0;
	case CALLGRIND_OPTION:
		return 0;
	default:
		return scope_parse_run_option(&command->run, key, arg, state);
	}
}

static error_t parse_branch_option(int key, char *arg, struct argp_state *state)
{
	struct exact_command *command = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = command;
		return 0;
	case SAMPLE:
		command->exact.log.sample_period = options_number("--sample", arg, 1, INT64_MAX);
		return 0;
	case LAST:
		command->exact.log.last = options_number("--last", arg, 1, 100000000);
		return 0;
	case MAX_SIZE:
		command->exact.log.max_size = options_size("--max-size", arg, KIB(16));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

#define ARGUMENTS "[--] COMMAND [ARG...]\n-p PID"

static const struct argp calls_argp = {
	.options = shared_options,
	.parser = parse_shared,
	.args_doc = ARGUMENTS,
	.doc = "Count exactly how many instructions and calls each function runs.\v"
	       "Example:\n"
	       "  sonde calls -- ./parser big.json\n"
	       "  sonde report --callers malloc\n"
	       "  sonde export --format callgrind -o callgrind.out",
};

static const struct argp branches_argp = {
	.options = branch_options,
	.parser = parse_branch_option,
	.children = (const struct argp_child[]){ { &(struct argp){ shared_options, parse_shared } },
						 { 0 } },
	.args_doc = ARGUMENTS "\n-i FILE",
	.doc = "Record every branch that a program takes, in order.\v"
	       "Example:\n"
	       "  sonde branches --last 100 -- ./crashes\n"
	       "  sonde branches -i sonde.data",
};

static void summarize(struct run *run)
{
	const struct exact_mode *exact = &((const struct exact_command *)run)->exact;
	const char *path = run->recording.file.path;
	if (!path || run->quiet)
		return;
	uint64_t branches = exact_mode_branches(exact, &run->recording);
	uint64_t size = capture_writer_size(run->recording.writer);
	if (branches >= MOST_BRANCHES_SUMMED)
		cli_say("%s in %.1f MB, saved in %s; see the hot ones with `sonde report`",
			phrase_counted(branches, "branch").text, (double)size / 1e6, path);
	else if (exact->counts_calls && size >= MOST_COUNTS_SUMMED)
		cli_say("%.1f MB of counts, saved in %s; see them with `sonde report`",
			(double)size / 1e6, path);
	else
		print_record_summary(path);
}

static int follow(const struct argp *argp, int argc, char **argv)
{
	static const struct run_hooks hooks = { .summarize = summarize };
	struct exact_command command = {
		{ &command.exact.mode, .output = DEFAULT_CAPTURE },
		{ { &exact_ops }, .counts_calls = argp == &calls_argp },
	};
	struct exact_mode *exact = &command.exact;
	options_parse(argp, argc, argv, &command);
	if (!scope_settle(&command.run))
		options_fail("%s needs a command to run, or -p PID",
			     exact->counts_calls ? "calls" : "branches");
	if (exact->log.sample_period && exact->log.last)
		options_fail("--sample and --last cannot be combined");
	const char *unsupported = run_mode_unsupported(&exact->mode, &command.run.scope);
	if (unsupported)
		options_fail("%s takes the exact engine: drop --engine %s", unsupported,
			     exact->mode.requested);
	int status = cli_run(&command.run, &hooks);
	vector_free(&exact->log.toggles);
	if (exact->has_refused && command.run.quiet)
		cli_say("some of the target ran unobserved; `sonde info` on the capture says why");
	return status ?: exact->has_refused;
}

int command_calls(int argc, char **argv)
{
	return follow(&calls_argp, argc, argv);
}

// Returns whether -i is among sonde's own options, which end at the command.
static bool names_input(int argc, char **argv)
{
	const struct argp_child both[] = { { &branches_argp }, { &branches_print_argp }, { 0 } };
	for (int i = 1; i < argc && !string_equal(argv[i], "--"); i++) {
		if (starts_with(argv[i], "-i") || starts_with(argv[i], "--inp"))
			return true;
		if (argv[i][0] != '-')
			return false;
		i += options_awaits_value(&(struct argp){ .children = both }, argv[i]);
	}
	return false;
}

int command_branches(int argc, char **argv)
{
	return names_input(argc, argv) ? branches_print_main(argc, argv) :
					 follow(&branches_argp, argc, argv);
}
