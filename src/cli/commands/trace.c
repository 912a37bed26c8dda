// sonde trace: prints the system calls of a running target, or those in a saved trace.
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/inputs.h"
#include "base/path.h"
#include "capture/reader.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/trace.h"
#include "cli/run.h"
#include "engine/bpf/engine.h"
#include "engine/ptrace/syscalls.h"

#define PUSH_NS (20 * NS_PER_MS)

struct trace {
	struct run run; // first, so that its hooks can find the rest
	struct trace_options options;
	struct syscall_selection *selection;
	struct output out;
	struct trace_view *view;

	// For a running target.
	struct trace_setup setup;
	uint64_t pushed_ns;
	bool output_ended, output_failed;
};

static void select_calls(struct trace *trace)
{
	const struct trace_options *options = &trace->options;
	AUTO_BUFFER struct buffer notes = { 0 };
	struct error *err =
		syscall_selection_create(options->events.items, options->events.count,
					 options->string_size, &notes, &trace->selection);
	if (err) {
		cli_finish(err);
		exit(EXIT_USAGE);
	}
	if (options->filter.paths.count || options->save)
		syscall_selection_copy_cwd(trace->selection);
	buffer_text(&notes);
	for (char *rest = notes.data, *line; (line = strsep(&rest, "\n")) && *line;)
		cli_say("%s", line);
}

static struct error *open_output(struct trace *trace)
{
	struct trace_options *options = &trace->options;
	const char *path = options->output;
	if (path ? string_equal(path, "-") : options->input != NULL) {
		trace->out = (struct output){ STDOUT_FILENO, "standard output" };
	} else if (path) {
		if (options->save && !starts_with(path, "/dev/") &&
		    path_is_same(path, options->save))
			return error_create(EEXIST, "give -o and --save a file each",
					    "will not overwrite the capture %s", path);
		TRY(output_open(path, &trace->out));
	} else {
		trace->out = (struct output){ STDERR_FILENO, "standard error" };
	}
	struct stat st;
	trace->out.is_shared_pipe = options->command && !trace->out.file &&
				    fstat(trace->out.fd, &st) == 0 && S_ISFIFO(st.st_mode);
	options->style.screen = reading_screen(trace->out.fd, NULL);
	if (!isatty(trace->out.fd))
		options->style.screen.width = SIZE_MAX;
	trace->view = trace_view_create(&options->style, &trace->out);
	return NULL;
}

// What belongs after the trace, but not in it.
static void say_last_words(struct trace *trace, const struct capture *capture)
{
	AUTO_BUFFER struct buffer hint = { 0 };
	while (trace_view_next_hint(trace->view, capture, &hint))
		cli_say("%s", buffer_text(&hint));
	if (capture->totals.lost)
		cli_say("missed: %s; " TRACE_LOSS_REMEDY,
			phrase_counted(capture->totals.lost, "lost event").text);
}

static void observe(void *run, const struct capture *capture, const struct capture_record *record)
{
	trace_view_put(((struct trace *)run)->view, capture, record);
}

static void release(struct run *run)
{
	syscalls_destroy(TAKE(((struct trace *)run)->setup.syscalls));
}

static struct error *start_engine(struct trace *trace, const char *name,
				  struct error *(*create)(const struct trace_setup *,
							  struct engine **))
{
	const struct trace_options *options = &trace->options;
	struct run *run = &trace->run;
	release(run);
	run_begin_capture(run, name);
	bool uses_stacks = options->style.lines || options->save || options->filter.least_depth;
	trace->setup = (struct trace_setup){
		.recorder = run->recorder,
		.scope = &run->scope,
		.selection = trace->selection,
		.stacks = options->stacks && uses_stacks,
		.kernel_stacks = options->kernel_stacks && uses_stacks,
		.uses_seccomp = options->uses_seccomp,
		.stops_threads = create == ptrace_syscalls_create,
	};
	trace->setup.syscalls = syscalls_create(&trace->setup, &options->filter);
	return create(&trace->setup, &run->engine);
}

static struct error *start(struct run *run)
{
	struct trace *trace = (struct trace *)run;
	const struct trace_options *options = &trace->options;
	if (options->engine == TRACE_ENGINE_PTRACE)
		return start_engine(trace, "ptrace", ptrace_syscalls_create);
	AUTO(error_cleanup) struct error *err = start_engine(trace, "bpf", bpf_engine_create);
	if (!err || options->engine == TRACE_ENGINE_BPF)
		return TAKE(err);
	if (options->needs_bpf)
		return error_create(err->code, err->remedy, "%s needs BPF: %s", options->needs_bpf,
				    err->cause);
	TRY(start_engine(trace, "ptrace", ptrace_syscalls_create));
	// Someone without the privilege expects no BPF.
	if (err->code != EPERM && err->code != EACCES)
		notes_add(&run->recorder->notes,
			  "tracing with ptrace, which is slower than BPF: %s", err->cause);
	return NULL;
}

// Without an output there is no point in going on, unless there is a capture to complete.
static void push(struct trace *trace)
{
	trace->pushed_ns = now_ns();
	if (trace->output_ended || output_publish(&trace->out))
		return;
	trace->output_ended = true;
	trace->run.is_done |= !trace->options.save;
	trace->output_failed = cli_finish(output_flush(&trace->out));
	if (!trace->output_failed)
		cli_say("nothing reads %s any more, so the trace ends here", trace->out.name);
}

static struct error *tick(struct run *run)
{
	struct trace *trace = (struct trace *)run;
	if (now_ns() - trace->pushed_ns >= PUSH_NS) {
		syscalls_tick(trace->setup.syscalls);
		push(trace);
	}
	run->is_done |= syscalls_done(trace->setup.syscalls);
	return NULL;
}

static struct error *finish(struct run *run)
{
	struct trace *trace = (struct trace *)run;
	syscalls_finish(trace->setup.syscalls);
	trace_view_finish(trace->view, run->mirror);
	push(trace);
	return NULL;
}

// What is said on standard error goes into any other output too, which may be read without it.
static void put_notes(struct trace *trace, const struct capture *capture)
{
	if (trace->out.fd != STDERR_FILENO && !output_is_terminal(&trace->out))
		trace_view_put_notes(trace->view, capture);
}

static void summarize(struct run *run)
{
	struct trace *trace = (struct trace *)run;
	if (!trace->output_ended)
		put_notes(trace, run->mirror);
	push(trace);
	say_last_words(trace, run->mirror);
	if (run->file.path)
		cli_say("%s saved in %s, for `sonde trace -i` and `sonde report`",
			phrase_counted(run->mirror->totals.samples, "system call").text,
			run->file.path);
}

static int trace_live(struct trace *trace)
{
	static const struct run_ops ops = {
		.start = start,
		.observe = observe,
		.tick = tick,
		.finish = finish,
		.summarize = summarize,
		.release = release,
	};
	inputs_add_private(); // the text has what the target reads and writes
	if (cli_finish(open_output(trace)))
		return EXIT_FAILURE;
	trace->run.command = trace->options.command;
	trace->run.output = trace->options.save;
	trace->run.output_remedy = "give --save a file that can be written, on a disk with room";
	return run_main(&trace->run, &ops) ?: trace->output_failed;
}

static size_t depth_of(const struct capture *capture, uint32_t stack, size_t most)
{
	size_t depth = 0;
	for (; stack >= CAPTURE_ROOT_LIMIT && depth < most; depth++)
		stack = capture->stacks.items[stack].parent;
	return depth;
}

static bool wants_event(const struct call_filter *filter, const struct capture *capture,
			uint32_t task, uint64_t time_ns)
{
	return call_filter_wants_event(filter, (pid_t)capture->tasks.items[task].pid,
				       capture_trace_time(capture, time_ns));
}

// Whether a trace with these options would have had the record.
static bool wants_record(const struct trace *trace, const struct capture *capture,
			 const struct capture_record *record)
{
	const struct call_filter *filter = &trace->options.filter;
	bool judges = call_filter_judges_calls(filter);
	if (record->kind == CAPTURE_SIGNAL)
		return !judges &&
		       wants_event(filter, capture, record->signal.task, record->signal.time_ns);
	if (record->kind == CAPTURE_EXIT)
		return !judges &&
		       wants_event(filter, capture, record->exit.task, record->exit.time_ns);
	if (record->kind != CAPTURE_SYSCALL)
		return true;
	const struct capture_syscall *saved = &record->syscall;
	struct syscall_call call = trace_call_of(saved);
	return !(judges && saved->state == CAPTURE_SYSCALL_OPEN) &&
	       syscall_selection_plan(trace->selection, call.abi, call.number)->selected &&
	       wants_event(filter, capture, saved->task, saved->time_ns) &&
	       call_filter_wants_call(filter, &call, saved->duration_ns,
				      depth_of(capture, saved->stack, filter->least_depth));
}

static struct error *check_saved(const struct trace *trace, const struct capture *capture)
{
	if (!capture->is_trace && capture->damage)
		return error_create(capture->damage->code, capture->damage->remedy, "%s",
				    capture->damage->cause);
	if (!capture->is_trace)
		return error_create(EINVAL,
				    "read it with `sonde report`, or make a trace with --save",
				    "%s is not a trace of system calls", capture->name);
	if (trace->options.stacks && !capture->trace.has_stacks)
		return error_create(EINVAL, "trace again with --stacks", "%s has no stacks",
				    capture->name);
	return NULL;
}

static struct error *trace_saved(struct trace *trace)
{
	const struct call_filter *filter = &trace->options.filter;
	AUTO(capture_cleanup) struct capture *capture = NULL;
	struct error *err = capture_open(trace->options.input, &capture);
	if (err && err->remedy && strstr(err->remedy, "sonde record"))
		err->remedy = "name a file made by `sonde trace --save FILE -- COMMAND`";
	TRY(err);
	struct capture_record record;
	bool more = capture_next_event(capture, &record);
	TRY(check_saved(trace, capture));
	reading_stdout();
	TRY(open_output(trace));

	uint64_t calls_left = filter->most_calls ?: UINT64_MAX;
	for (; more && calls_left && !trace->out.failure; more = capture_next(capture, &record)) {
		if (!wants_record(trace, capture, &record))
			continue;
		if (record.kind == CAPTURE_SYSCALL) {
			record.syscall.continued &= !call_filter_judges_calls(filter);
			calls_left -= record.syscall.state != CAPTURE_SYSCALL_OPEN;
		}
		trace_view_put(trace->view, capture, &record);
	}
	trace_view_finish(trace->view, capture);
	put_notes(trace, capture);
	TRY(output_flush(&trace->out));
	if (trace->out.failure)
		return NULL; // the reader has seen enough
	vector_for_each(note, &capture->notes)
		cli_say("%s", *note);
	say_last_words(trace, capture);
	if (capture->damage)
		cli_say("%s; this is the part before that", capture->damage->cause);
	return NULL;
}

static void trace_deinit(struct trace *trace)
{
	trace_view_destroy(trace->view);
	output_abandon(&trace->out);
	syscall_selection_destroy(trace->selection);
	trace_options_deinit(&trace->options);
}

int command_trace(int argc, char **argv)
{
	AUTO(trace_deinit) struct trace trace = { 0 };
	trace_options_init(&trace.options, argc, argv);
	trace.run.scope = trace.options.scope;
	select_calls(&trace);
	return trace.options.input ? cli_finish(trace_saved(&trace)) : trace_live(&trace);
}
