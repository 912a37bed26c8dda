// operf: records a command, a process or the machine as one slice of a session.
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/options/reading.h"
#include "compat/events/measuring.h"
#include "compat/events/sampling.h"
#include "run/modes/sampling.h"
#include "session/store.h"
#include "view/facts/facts.h"

#define LOG "operf.log"
#define PREVIOUS "previous"
#define EXIT_RECORDING_FAILED 2
#define EXIT_READING_FAILED 4

struct operf {
	struct run run; // first, so that its hooks lead back here
	struct op_setup asked;
	const char *dir;
	bool appends, is_verbose;

	struct op_sampling events;
	struct sampling_mode sampling;
	struct store store;
	char *vmlinux, *waiting_path, *slice; // owned
	int failure; // exit status
};

static void check_topics(struct option_call *call)
{
	static const char *const topics[] = { "debug", "record", "convert", "misc",
					      "sfile", "arcs",	 "all" };
	for (const char *topic; (topic = strsep(&call->text, ","));)
		OPTIONS_CHOOSE("--verbose", topic, topics);
}

static void add_events(struct option_call *call)
{
	struct operf *operf = call->input;
	op_add_events(&operf->asked, call->text);
}

static void separate(struct option_call *call)
{
	struct operf *operf = call->input;
	operf->asked.separate |= call->row->tag;
}

static void check_dir(struct option_call *call)
{
	if (!*call->text)
		options_fail("--session-dir needs the name of a directory");
}

#define OPT_INPUT struct operf
static const struct option_row rows[] = {
	{ "events", 'e', "EVENT,...", "Sample these, each NAME:COUNT[:MASK[:KERNEL[:USER]]]",
	  add_events },
	{ "pid", 'p', "PID", "Attach to a process", op_choose_scope, SCOPE_PROCESSES },
	{ "system-wide", 's', NULL, "Cover the whole machine", op_choose_scope, SCOPE_MACHINE },
	{ "callgraph", 'g', NULL, "Keep whole stacks, as is done anyway" },
	{ "separate-thread", 't', NULL, "Have reports tell threads apart", separate,
	  OP_SEPARATE_THREAD },
	{ "separate-cpu", 'c', NULL, "Have reports tell CPUs apart", separate, OP_SEPARATE_CPU },
	{ "session-dir", 'd', "DIR", "Record into DIR (./" OP_LOCAL_DIR ")", check_dir,
	  OPT_TEXT(dir) },
	{ "append", 'a', NULL, "Add to the current session, rather than move it to previous",
	  OPT_FLAG(appends) },
	{ "vmlinux", 'k', "FILE", "The running kernel's image", OPT_TEXT(asked.vmlinux) },
	{ "lazy-conversion", 'l', .handle = tool_ignore, .flags = OPTION_HIDDEN },
	{ "verbose", 'V', "LIST",
	  "Print the log too. Any of debug, record, convert, misc, sfile, arcs or all does that",
	  check_topics, OPT_FLAG(is_verbose) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands = { OPT_COMMAND(run.command), .handle = op_choose_scope, .tag = SCOPE_COMMAND },
	.args_doc = "COMMAND [ARG...]\n--pid PID\n--system-wide",
	.doc = "Sample the call stacks of COMMAND, a process or the machine.\v"
	       "Without a cycle counter, a timer samples at 999 Hz. `ophelp` lists the events.\n\n"
	       "Example:\n"
	       "  operf xz -k big.tar\n"
	       "  opreport --symbols",
};

static PRINTF(2) void note(const struct operf *operf, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	store_log(&operf->store, LOG, "%s", text);
	if (operf->is_verbose)
		tool_say("%s", text);
}

static void note_time(const struct operf *operf, const char *what)
{
	char date[32];
	note(operf, "Profiling %s at %.24s", what, ctime_r(&(time_t){ time(NULL) }, date));
}

static struct error *start(struct run *run)
{
	struct operf *operf = (struct operf *)run;
	run->recording.settings = &operf->events.settings;
	TRY(run_start_engine(run));
	vector_for_each(line, &operf->events.lines)
		tool_say("%s", *line);
	if (!run->command) {
		printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", getpid());
		fflush(stdout);
	}
	tool_say("operf: Profiler started");
	return NULL;
}

static struct error *retire_current(const struct store *store)
{
	AUTO(slices_free) struct slices slices = { 0 };
	error_destroy(session_slices(store->dir, SESSION_CURRENT, &slices));
	if (!slices.count)
		return NULL;
	TRY(store_remove(store, PREVIOUS));
	return store_save(store, PREVIOUS);
}

// No session changes before this, so a failed start loses nothing.
static struct error *started(struct run *run)
{
	struct operf *operf = (struct operf *)run;
	if (!operf->appends)
		TRY(retire_current(&operf->store));
	TRY(store_next_slice(&operf->store, &operf->slice));
	run->recording.file.path = operf->slice;
	op_begin_remarks("operf");
	note_time(operf, "started");
	for (size_t i = 0; i < operf->events.stored.event_count; i++)
		note(operf, "Event %zu: %s, sampled as %s", i, operf->events.stored.events[i],
		     operf->sampling.setup.events.items[i].name);
	return NULL;
}

static void failed(struct run *run)
{
	struct operf *operf = (struct operf *)run;
	operf->failure = EXIT_RECORDING_FAILED;
	note_time(operf, "failed");
}

static bool is_in_kernel(const struct profile *profile, uint32_t stack)
{
	uint32_t image = profile->functions.items[profile_leaf(profile, stack)->function].image;
	return profile->images.items[image].kind == CAPTURE_IMAGE_KERNEL;
}

// Logs what the samples of one event measured, and says what they missed.
static struct error *review(const struct operf *operf, const char *event, uint64_t *in_kernel)
{
	AUTO(reading_request_deinit) struct profile_request request = { .event = event };
	AUTO(profile_cleanup) struct profile *profile = NULL;
	vector_push(&request.sources, source_of_file(operf->slice));
	TRY(reading_load(&request, &profile));
	vector_for_each(entry, &profile->entries)
		*in_kernel += is_in_kernel(profile, entry->stack) ? entry->sum.samples : 0;

	AUTO_BUFFER struct buffer text = { 0 };
	facts_put_measured(&text, &profile->facts);
	note(operf, "%s", buffer_text(&text));
	text.size = 0;
	if (facts_put_missed(&text, &profile->facts)) {
		store_log(&operf->store, LOG, "Missed: %s", buffer_text(&text));
		cli_say("missed: %s", text.data);
	}
	return NULL;
}

static void summarize(struct run *run)
{
	struct operf *operf = (struct operf *)run;
	const struct recorder *recorder = run->recording.recorder;
	const struct event_specs *events = &operf->sampling.setup.events;
	uint64_t in_kernel = 0;
	note_time(operf, "stopped");
	vector_for_each(event, events) {
		if (cli_finish(review(operf, events->count > 1 ? event->name : NULL, &in_kernel)))
			operf->failure = EXIT_READING_FAILED;
	}
	note(operf, "-- OProfile/operf Statistics --");
	note(operf, "Nr. non-backtrace samples: %" PRIu64, recorder->samples);
	note(operf, "Nr. kernel samples: %" PRIu64, in_kernel);
	note(operf, "Nr. user space samples: %" PRIu64, recorder->samples - in_kernel);
	note(operf, "Nr. samples with truncated stacks: %" PRIu64, recorder->truncated);
	note(operf, "Nr. samples lost reported by perf_events kernel: %" PRIu64, recorder->lost);

	AUTO_FREE char *log = store_path(&operf->store, LOG);
	if (recorder->lost)
		tool_say("WARNING: Lost samples detected! See %s for details.", log);
	if (!recorder->samples)
		cli_say("no samples were taken; run the target for longer, or sample more often");
	if (run->launch.ended && run->launch.exit_status)
		cli_say("%s ended with status %d", run->launch.program, run->launch.exit_status);
	fputs("\nProfiling done.\n", stderr);
}

static struct error *find_vmlinux(struct operf *operf)
{
	AUTO_FREE char *path = path_expand_home(operf->asked.vmlinux);
	operf->asked.vmlinux = operf->vmlinux = realpath(path, NULL);
	if (!operf->vmlinux)
		return error_create(errno, "drop --vmlinux: the kernel is named from kallsyms",
				    "cannot find %s: %m", path);
	return NULL;
}

static struct error *prepare(struct operf *operf)
{
	if (operf->asked.vmlinux)
		TRY(find_vmlinux(operf));
	TRY(op_sampling_init(&operf->events, &operf->asked, &operf->sampling.setup));
	AUTO_FREE char *dir = path_expand_home(operf->dir);
	TRY(store_init(&operf->store, dir));
	// The file waits beside the sessions, under a temporary name, until started() moves it into
	// the current session.
	AUTO_FREE char *name = slice_name(clock_ns(CLOCK_REALTIME));
	operf->run.output = operf->waiting_path = store_path(&operf->store, name);
	return NULL;
}

static void operf_deinit(struct operf *operf)
{
	op_sampling_deinit(&operf->events);
	event_specs_free(&operf->sampling.setup.events);
	id_list_free(&operf->run.scope.ids);
	store_deinit(&operf->store);
	free(operf->vmlinux);
	free(operf->waiting_path);
	free(operf->slice);
}

int command_operf(int argc, char **argv)
{
	static const struct run_hooks hooks = {
		.start = start,
		.started = started,
		.failed = failed,
		.summarize = summarize,
	};
	AUTO(operf_deinit)
	struct operf operf = {
		.run.mode = &operf.sampling.mode,
		.sampling.mode.ops = &sampling_ops,
		.run.output_remedy = "make room, or choose another place with --session-dir",
		.asked.separate = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL,
		.dir = OP_LOCAL_DIR,
		.store = STORE_INIT,
	};
	tool_parse(&option_set, argc, argv, &operf);
	op_prepare_run(&operf.run);
	if (cli_finish(prepare(&operf)))
		return EXIT_FAILURE;
	int status = cli_run(&operf.run, &hooks);
	return operf.failure ?: status ? EXIT_FAILURE : EXIT_SUCCESS;
}
