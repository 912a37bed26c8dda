// operf: records a command, a process or the machine as one slice of a session.
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/options/reading.h"
#include "cli/options/scope.h"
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

static const struct argp_option options[] = {
	{ "events", 'e', "EVENT,...", 0, "Sample these, each NAME:COUNT[:MASK[:KERNEL[:USER]]]" },
	{ "pid", 'p', "PID", 0, "Attach to a process" },
	{ "system-wide", 's', NULL, 0, "Cover the whole machine" },
	{ "callgraph", 'g', NULL, 0, "Keep whole stacks, as is done anyway" },
	{ "separate-thread", 't', NULL, 0, "Have reports tell threads apart" },
	{ "separate-cpu", 'c', NULL, 0, "Have reports tell CPUs apart" },
	{ "session-dir", 'd', "DIR", 0, "Record into DIR (./" OP_LOCAL_DIR ")" },
	{ "append", 'a', NULL, 0, "Add to the current session, rather than move it to previous" },
	{ "vmlinux", 'k', "FILE", 0, "The running kernel's image" },
	{ "lazy-conversion", 'l', NULL, OPTION_HIDDEN },
	{ "verbose", 'V', "LIST", 0,
	  "Print the log too. Any of debug, record, convert, misc, sfile, arcs or all does that" },
	{ 0 },
};

static void check_topics(char *list)
{
	static const char *const topics[] = { "debug", "record", "convert", "misc",
					      "sfile", "arcs",	 "all" };
	for (const char *topic; (topic = strsep(&list, ","));)
		OPTIONS_CHOOSE("--verbose", topic, topics);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct operf *operf = state->input;
	switch (key) {
	case 'e':
		op_add_events(&operf->asked, arg);
		return 0;
	case 'p':
		op_choose_scope(&operf->run, SCOPE_PROCESSES);
		scope_parse_ids(&operf->run.scope.ids, "--pid", arg);
		return 0;
	case 's':
		op_choose_scope(&operf->run, SCOPE_MACHINE);
		return 0;
	case 'g':
		return 0;
	case 't':
	case 'c':
		operf->asked.separate |= key == 't' ? OP_SEPARATE_THREAD : OP_SEPARATE_CPU;
		return 0;
	case 'd':
		if (!*arg)
			options_fail("--session-dir needs the name of a directory");
		operf->dir = arg;
		return 0;
	case 'a':
		operf->appends = true;
		return 0;
	case 'k':
		operf->asked.vmlinux = arg;
		return 0;
	case 'l':
		tool_ignore("--lazy-conversion");
		return 0;
	case 'V':
		check_topics(arg);
		operf->is_verbose = true;
		return 0;
	case ARGP_KEY_ARG:
		op_choose_command(&operf->run, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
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
	tool_parse(&argp, argc, argv, &operf);
	op_prepare_run(&operf.run);
	if (cli_finish(prepare(&operf)))
		return EXIT_FAILURE;
	int status = cli_run(&operf.run, &hooks);
	return operf.failure ?: status ? EXIT_FAILURE : EXIT_SUCCESS;
}
