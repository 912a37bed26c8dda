// sonde stat: counts events.
#include "view/stat/stat.h"

#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/sampling.h"
#include "cli/options/scope.h"
#include "run/modes/counting.h"

#define DEFAULT_EVENTS                                            \
	"task-clock,context-switches,cpu-migrations,page-faults," \
	"cycles,instructions,branches,branch-misses"

struct stat_command {
	struct run run; // first, so that its hooks lead back here
	struct counting_mode counting;
	const char *path;
	bool json;
	struct output out;
};

static void add_events(struct option_call *call)
{
	struct stat_command *stat = call->input;
	options_add_events(&stat->counting.events, call->text);
}

#define OPT_INPUT struct stat_command
static const struct option_row rows[] = {
	{ "event", 'e', "EVENT,...", "Count these, as `sonde events` lists them", add_events },
	{ "output", 'o', "FILE", "Write to FILE, or - for standard output, not standard error",
	  OPT_TEXT(path) },
	OPT_TEXT_OR_JSON('f', json),
	{ "duration", 0, "TIME", "Stop after this long: 10, 500ms, 2m",
	  OPT_UINT64(run.duration_ns, options_positive_time_ns) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands = { OPT_COMMAND(run.command) },
	.children = { { OPT_CHILD(scope_option_set, run.scope), "What to count:", 1 } },
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run COMMAND and count the events of its threads and children.\v"
	       "The exit status is COMMAND's.\n\n"
	       "Examples:\n"
	       "  sonde stat -- xz -k big.tar\n"
	       "  sonde stat -e cycles,instructions -p 1234 --duration 5",
};

static struct error *start(struct run *run)
{
	struct stat_command *stat = (struct stat_command *)run;
	// Opening a FIFO or a locked name takes time, which must not count as elapsed.
	if (stat->path && string_equal(stat->path, "-"))
		stat->out = reading_stdout();
	else if (stat->path)
		TRY(output_open(stat->path, &stat->out));
	return run_start_engine(run);
}

static struct error *finish(struct run *run)
{
	struct stat_command *stat = (struct stat_command *)run;
	char *const *words = run->recording.words;
	struct screen screen = reading_screen(stat->out.fd, NULL);
	if (stat->json)
		stat_put_json(&stat->out.text, words, &stat->counting.counts);
	else
		stat_put_text(&stat->out.text, &screen, words, &stat->counting.counts);
	return output_flush(&stat->out);
}

int command_stat(int argc, char **argv)
{
	static const struct run_hooks hooks = { .start = start, .finish = finish };
	struct stat_command stat = { .run.mode = &stat.counting.mode,
				     .counting.mode.ops = &counting_ops,
				     .out = { STDERR_FILENO, "standard error" } };
	options_parse(&option_set, argc, argv, &stat);
	if (!stat.counting.events.count)
		options_add_events(&stat.counting.events, DEFAULT_EVENTS);
	if (!scope_settle(&stat.run))
		options_fail("stat needs a command to run, as in `sonde stat -- ls -R`, or -p PID");
	int status = cli_run(&stat.run, &hooks);
	output_abandon(&stat.out);
	counting_mode_deinit(&stat.counting);
	return status;
}
