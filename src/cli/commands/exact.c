// sonde calls and sonde branches: follow a program instruction by instruction.
#include "arch/translator.h"
#include "base/clock.h"
#include "cli/commands/branches_print.h"
#include "cli/control_server.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/scope.h"
#include "cli/summary.h"
#include "engine/exact/engine.h"
#include "engine/perf/lbr.h"
#include "exact/count/call_counter.h"
#include "exact/log/branch_log.h"

// Reading a long trace back for a summary would take as long as recording it did.
#define MOST_BRANCHES_SUMMED 10000000
// Counts of this size take a second or more.
#define MOST_COUNTS_SUMMED MIB(4)

enum {
	ENGINE = 0x100,
	DURATION,
	INSTR_ATSTART,
	TOGGLE_COLLECT,
	CALLGRIND_HABIT,
	SAMPLE,
	LAST,
	MAX_SIZE,
};

static const struct {
	const char *name;
} engines[] = { { "exact" }, { "step" }, { "lbr" } }, answers[] = { { "no" }, { "yes" } };

enum {
	ENGINE_EXACT,
	ENGINE_STEP,
	ENGINE_LBR,
};

struct settings {
	struct run run; // first, so that its hooks lead back here
	bool counts_calls, engine_was_named, wants_lbr;
	struct exact_setup setup;
	struct run_sink *sink;
	struct branch_log_options log;
	struct control_server control;
	bool has_refused, toggle_has_run;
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
	// We always do what these ask for.
	{ "dump-instr", CALLGRIND_HABIT, "yes", OPTION_HIDDEN },
	{ "collect-jumps", CALLGRIND_HABIT, "yes", OPTION_HIDDEN },
	{ "separate-threads", CALLGRIND_HABIT, "yes", OPTION_HIDDEN },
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
	struct settings *settings = state->input;
	switch (key) {
	case 'o':
		settings->run.output = arg;
		return 0;
	case 'p':
		scope_add_processes(&settings->run.scope, arg);
		return 0;
	case DURATION:
		settings->run.duration_ns = options_time_ns("--duration", arg) ?: 1;
		return 0;
	case INSTR_ATSTART:
		settings->setup.starts_off = !OPTIONS_CHOOSE("--instr-atstart", arg, answers);
		return 0;
	case TOGGLE_COLLECT:
		vector_push(&settings->log.toggles, arg);
		return 0;
	case ENGINE: {
		size_t engine = OPTIONS_CHOOSE("--engine", arg, engines);
		settings->setup.steps = engine == ENGINE_STEP;
		settings->wants_lbr = engine == ENGINE_LBR;
		settings->engine_was_named = true;
		return 0;
	}
	case 'q':
		settings->run.quiet = true;
		return 0;
	case CALLGRIND_HABIT:
		return 0;
	case ARGP_KEY_ARG:
		settings->run.command = options_take_command(state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_branch_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = settings;
		return 0;
	case SAMPLE:
		settings->log.sample_period = options_number("--sample", arg, 1, INT64_MAX);
		return 0;
	case LAST:
		settings->log.last = options_number("--last", arg, 1, 100000000);
		return 0;
	case MAX_SIZE:
		settings->log.max_size = options_size("--max-size", arg, KIB(16));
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

// What was asked for that hardware cannot do, or NULL.
static const char *beyond_hardware(const struct settings *settings)
{
	return settings->counts_calls	   ? "sonde calls" :
	       settings->log.last	   ? "--last" :
	       settings->log.max_size	   ? "--max-size" :
	       settings->log.toggles.count ? "--toggle-collect" :
	       settings->setup.starts_off  ? "--instr-atstart" :
					     NULL;
}

static struct error *start_lbr(struct settings *settings)
{
	struct run *run = &settings->run;
	run_begin_capture(run, engines[ENGINE_LBR].name);
	struct error *err = lbr_create(
		(struct lbr_setup){ run->recorder, &run->scope, settings->log.sample_period },
		&run->engine);
	if (err && err->code == ENOTSUP)
		err->remedy = "`sonde branches -- COMMAND` needs no hardware";
	return err;
}

static struct error *start(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	if (settings->wants_lbr)
		return start_lbr(settings);
	if (settings->log.sample_period && !settings->engine_was_named &&
	    !beyond_hardware(settings)) {
		// Without hardware the translator keeps the same excerpts, only more slowly.
		AUTO(error_cleanup) struct error *err = start_lbr(settings);
		if (!err)
			return NULL;
	}
	struct exact_setup *setup = &settings->setup;
	if (!arch_native()->translator && settings->engine_was_named && !setup->steps)
		return error_create(ENOTSUP, "use --engine step", "there is no translator for %s",
				    arch_native()->name);
	setup->steps |= !arch_native()->translator;
	setup->scope = &run->scope;
	TRY(exact_create(setup, &run->engine));
	run_begin_capture(run, engines[setup->steps].name);
	if (setup->steps && !settings->engine_was_named)
		notes_add(&run->recorder->notes,
			  "there is no translator for %s, so the program is stepped, "
			  "some ten thousand times slower than it runs",
			  arch_native()->name);
	settings->sink = settings->counts_calls ?
				 call_counter_create(run->recorder, settings->log.toggles) :
				 branch_log_create(run->recorder, settings->log);
	control_server_init(&settings->control, run);
	return exact_start(run->engine, run->recorder, settings->sink);
}

static struct error *tick(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	if (!settings->sink)
		return NULL;
	control_server_serve(&settings->control);
	run->is_done |= settings->sink->is_full;
	return NULL;
}

static void stopped(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	settings->has_refused = settings->sink && exact_status(run->engine).has_refused;
	control_server_deinit(&settings->control);
	if (settings->log.toggles.count && !settings->toggle_has_run)
		notes_add(&run->recorder->notes,
			  "nothing ran inside a function that --toggle-collect names; "
			  "it may be misspelled, inlined or stripped");
}

static void summarize(struct run *run)
{
	const struct settings *settings = (const struct settings *)run;
	if (!run->file.path || run->quiet)
		return;
	const struct run_sink *log = settings->counts_calls ? NULL : settings->sink;
	uint64_t branches = log ? branch_log_count(log) : run->recorder->branch_stacks.branches;
	uint64_t size = capture_writer_size(run->writer);
	if (branches >= MOST_BRANCHES_SUMMED)
		cli_say("%s in %.1f MB, saved in %s; see the hot ones with `sonde report`",
			phrase_counted(branches, "branch").text, (double)size / 1e6,
			run->file.path);
	else if (settings->counts_calls && size >= MOST_COUNTS_SUMMED)
		cli_say("%.1f MB of counts, saved in %s; see them with `sonde report`",
			(double)size / 1e6, run->file.path);
	else
		print_record_summary(run->file.path);
}

static void release(struct run *run)
{
	struct settings *settings = (struct settings *)run;
	control_server_deinit(&settings->control);
	run_sink_destroy(settings->sink);
}

static int follow(const struct argp *argp, int argc, char **argv)
{
	static const struct run_ops ops = { .start = start,
					    .tick = tick,
					    .stopped = stopped,
					    .summarize = summarize,
					    .release = release };
	struct settings settings = { .run.output = DEFAULT_CAPTURE,
				     .counts_calls = argp == &calls_argp,
				     .control.fd = -1 };
	settings.log.toggles.has_matched = &settings.toggle_has_run;
	options_parse(argp, argc, argv, &settings);
	if (!settings.run.command && settings.run.scope.kind == SCOPE_COMMAND)
		options_fail("%s needs a command to run, or -p PID",
			     settings.counts_calls ? "calls" : "branches");
	if (settings.log.sample_period && settings.log.last)
		options_fail("--sample and --last cannot be combined");
	if (settings.wants_lbr && beyond_hardware(&settings))
		options_fail("%s takes the exact engine: drop --engine lbr",
			     beyond_hardware(&settings));
	int status = run_main(&settings.run, &ops);
	vector_free(&settings.log.toggles);
	if (settings.has_refused && settings.run.quiet)
		cli_say("some of the target ran unobserved; `sonde info` on the capture says why");
	return status ?: settings.has_refused;
}

int command_calls(int argc, char **argv)
{
	return follow(&calls_argp, argc, argv);
}

// Only options come before a command.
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
