// ocount: counts events, in total or for each interval.
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/options/reading.h"
#include "compat/events/count_layout.h"
#include "compat/events/counting.h"
#include "compat/events/measuring.h"

#define INTERVAL_STEP_MS 100

struct ocount {
	struct run run; // first, so that its hooks lead back here
	struct op_setup asked;
	bool by_thread, by_cpu, is_brief, is_verbose;
	char *path; // owned
	uint64_t interval_ns, intervals_left; // each is 0 if it was not given

	struct op_counting events;
	struct output out;
	char *subject; // owned
	struct count_parts printed; // the totals as of the last table
	uint64_t printed_ns, due_ns;
	bool has_succeeded;
};

static void parse_interval(struct option_call *call)
{
	struct ocount *ocount = call->input;
	char *text = call->text;
	uint64_t ms = options_number("--time-interval", strsep(&text, ":"), 1, UINT32_MAX);
	uint64_t steps = MAX((ms + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS, 1);
	ocount->interval_ns = steps * INTERVAL_STEP_MS * NS_PER_MS;
	ocount->intervals_left = text ? options_number("--time-interval", text, 1, UINT32_MAX) : 0;
}

static void check_separation(const struct ocount *ocount)
{
	if (ocount->by_thread && !ocount->run.scope.ids.count)
		options_fail("--separate-thread needs --process-list or --thread-list");
	if (ocount->by_cpu && ocount->run.scope.kind != SCOPE_MACHINE)
		options_fail("--separate-cpu needs --system-wide or --cpu-list");
}

static void add_events(struct option_call *call)
{
	struct ocount *ocount = call->input;
	op_add_events(&ocount->asked, call->text);
}

#define OPT_INPUT struct ocount
static const struct option_row rows[] = {
	{ "events", 'e', "EVENT,...", "Count these, each NAME[:MASK[:KERNEL[:USER]]]", add_events },
	{ "process-list", 'p', "PID,...", "Count for these processes, and their new children",
	  op_choose_scope, SCOPE_PROCESSES },
	{ "thread-list", 'r', "TID,...", "Count for just these threads", op_choose_scope,
	  SCOPE_THREADS },
	{ "system-wide", 's', NULL, "Count for the whole machine", op_choose_scope, SCOPE_MACHINE },
	{ "cpu-list", 'C', "LIST", "Count for these CPUs, such as 0,2-3", op_choose_scope,
	  SCOPE_MACHINE },
	{ "separate-thread", 't', NULL, "With -p or -r, give each thread its rows",
	  OPT_FLAG(by_thread) },
	{ "separate-cpu", 'c', NULL, "With -s or -C, give each CPU its rows", OPT_FLAG(by_cpu) },
	{ "time-interval", 'i', "MS[:N]",
	  "Print and zero the counts every MS milliseconds, in steps of 100; end after N times",
	  parse_interval },
	{ "brief-format", 'b', NULL, "Print [ID,]EVENT,COUNT,PERCENT", OPT_FLAG(is_brief) },
	{ "output-file", 'f', "FILE", "Write to FILE, not standard output", OPT_PATH(path) },
	{ "verbose", 'V', NULL, "Say which of the kernel's events are counted",
	  OPT_FLAG(is_verbose) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands = { OPT_COMMAND(run.command), .handle = op_choose_scope, .tag = SCOPE_COMMAND },
	.args_doc = "COMMAND [ARG...]\n-p PID,... | -r TID,... | -C LIST | -s",
	.doc = "Count the events of COMMAND, of some tasks or of some CPUs.\v"
	       "Without a cycle counter, the default is a clock. `ophelp` lists the events.\n\n"
	       "Example:\n"
	       "  ocount -e CPU_CLK_UNHALTED,PAGE_FAULTS xz -k big.tar",
};

// The file that exec will find, or else just the name.
static char *find_program(const char *name)
{
	AUTO_FREE char *folders = xstrdup(strchr(name, '/') ? "" : getenv("PATH") ?: "/usr/bin");
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", name);
		if (access(path, X_OK) == 0)
			return realpath(path, NULL) ?: TAKE(path);
	}
	return xstrdup(name);
}

static char *subject_of(const struct run *run)
{
	const struct scope *scope = &run->scope;
	if (run->command)
		return find_program(run->command[0]);
	if (!scope->ids.count && !scope->cpus.count)
		return xstrdup("the whole system");
	char *const *words = run->recording.words;
	if (scope->cpus.count)
		return xasprintf("CPU list %s", words[2]);
	return xasprintf("%s list %s", scope->kind == SCOPE_THREADS ? "thread" : "process",
			 words[1]);
}

// Where perf events are denied, the kernel's own events of a command are still known at its end.
static struct error *first_refusal(struct ocount *ocount, bool may_come_later)
{
	for (size_t i = 0; i < ocount->events.native.counts.all.count; i++) {
		struct counter_result *count = &ocount->events.native.counts.all.items[i];
		if (count->refusal && !(may_come_later && event_spec_is_software(count->spec)))
			return op_event_refusal(ocount->events.specs[i].event,
						TAKE(count->refusal));
	}
	return NULL;
}

static struct error *open_output(struct ocount *ocount)
{
	ocount->out = reading_stdout();
	if (!ocount->path)
		return NULL;
	struct error *err = output_open(ocount->path, &ocount->out);
	if (err)
		err->remedy = "give --output-file another file";
	return err;
}

static struct error *start(struct run *run)
{
	struct ocount *ocount = (struct ocount *)run;
	struct op_counting *events = &ocount->events;
	TRY(op_counting_init(events, &ocount->asked, run->scope.kind == SCOPE_MACHINE));
	for (size_t i = 0; ocount->is_verbose && i < events->native.events.count; i++)
		tool_say("Event %zu: %s, counted as %s", i, events->specs[i].event->name,
			 events->native.events.items[i].name);
	TRY(open_output(ocount));
	TRY(run_start_engine(run));
	ocount->printed_ns = now_ns();
	ocount->due_ns = ocount->printed_ns + ocount->interval_ns;
	TRY(first_refusal(ocount, run->command && !ocount->interval_ns));
	ocount->subject = subject_of(run);
	return NULL;
}

static struct error *started(struct run *run)
{
	op_begin_remarks("ocount");
	if (!run->command)
		cli_say("Press Ctl-c or 'kill -SIGINT %d' to stop counting", getpid());
	return NULL;
}

// Replaces the earlier totals in `parts` with what has been counted since then.
static void turn_into_changes(struct count_parts *parts, const struct count_parts *now)
{
	struct count_parts changes = { 0 };
	size_t matched = 0;
	vector_for_each(part, now) {
		// A CPU that has come online has no earlier totals.
		struct event_totals earlier = { 0 };
		if (matched < parts->count && parts->items[matched].id == part->id)
			earlier = parts->items[matched++].totals;
		vector_push(&changes, *part);
		struct event_totals *totals = &vector_last(&changes)->totals;
		totals->count -= earlier.count;
		totals->running_ns -= earlier.running_ns;
		totals->enabled_ns -= MIN(earlier.enabled_ns, totals->enabled_ns);
	}
	vector_free(parts);
	*parts = changes;
}

static struct error *print(struct ocount *ocount)
{
	uint64_t time_ns = now_ns();
	struct count_table table = {
		.specs = ocount->events.specs,
		.parts = ocount->printed,
		.split = ocount->by_cpu	   ? COUNT_BY_CPU :
			 ocount->by_thread ? COUNT_BY_THREAD :
					     COUNT_TOGETHER,
		.subject = ocount->subject,
		.elapsed_ns = time_ns - ocount->printed_ns,
		.realtime_ns = ocount->interval_ns ? clock_ns(CLOCK_REALTIME) : 0,
	};
	ocount->printed = counter_read_parts(ocount->run.recording.engine, table.split);
	ocount->printed_ns = time_ns;
	turn_into_changes(&table.parts, &ocount->printed);
	(ocount->is_brief ? count_table_put_brief : count_table_put)(&ocount->out.text, &table);
	vector_free(&table.parts);
	return output_publish(&ocount->out) ? NULL : output_flush(&ocount->out);
}

static struct error *tick(struct run *run)
{
	struct ocount *ocount = (struct ocount *)run;
	if (!ocount->interval_ns || now_ns() < ocount->due_ns)
		return NULL;
	TRY(print(ocount));
	while (ocount->due_ns <= ocount->printed_ns)
		ocount->due_ns += ocount->interval_ns;
	// A failure that is no error means that the reader has gone.
	if (ocount->out.failure || (ocount->intervals_left && !--ocount->intervals_left))
		run->loop.is_done = ocount->has_succeeded = true;
	return NULL;
}

static void say_caveats(const struct ocount *ocount)
{
	const struct counter_results *counts = &ocount->events.native.counts;
	for (size_t i = 0; i < counts->all.count; i++) {
		const char *name = ocount->events.specs[i].event->name;
		if (counts->all.items[i].user_only)
			cli_say("%s is counted in user mode only; the kernel's part takes root",
				name);
		if (counts->all.items[i].from_usage)
			cli_say("%s is from getrusage(), without children that nobody waited for",
				name);
	}
	if (counts->missed_threads)
		cli_say("missed up to %s that started during the attach",
			phrase_counted(counts->missed_threads, "thread").text);
	if (counts->missed_cpus)
		cli_say("%s", counts->missed_cpus);
}

static struct error *finish(struct run *run)
{
	struct ocount *ocount = (struct ocount *)run;
	say_caveats(ocount);
	if (ocount->has_succeeded)
		return NULL;
	// An event that never got a counter has a row all the same, which says 0.00% of the time.
	vector_for_each(count, &ocount->events.native.counts.all) {
		if (count->refusal && count->refusal->code == EBUSY)
			error_destroy(TAKE(count->refusal));
	}
	TRY(first_refusal(ocount, false));
	TRY(print(ocount));
	ocount->has_succeeded = true;
	return NULL;
}

int command_ocount(int argc, char **argv)
{
	static const struct run_hooks hooks = {
		.start = start,
		.started = started,
		.tick = tick,
		.finish = finish,
	};
	struct ocount ocount = { .run.mode = &ocount.events.native.mode,
				 .events.native.mode.ops = &counting_ops };
	tool_parse(&option_set, argc, argv, &ocount);
	check_separation(&ocount);
	op_prepare_run(&ocount.run);
	cli_run(&ocount.run, &hooks);
	output_abandon(&ocount.out);
	vector_free(&ocount.printed);
	counting_mode_deinit(&ocount.events.native);
	free(ocount.path);
	free(ocount.subject);
	return ocount.has_succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
