// sonde trace: prints the system calls of a running target, or those in a saved trace.
#include <sys/stat.h>

#include "base/inputs.h"
#include "base/path.h"
#include "capture/reader.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "cli/options/trace.h"
#include "run/run.h"

#define PUSH_NS (20 * NS_PER_MS)

struct trace_command {
	struct run run; // first, so that its hooks lead back here
	struct trace_options options;
	struct syscall_selection *selection;
	struct output out;
	struct trace_view *view;

	// For a running target.
	uint64_t pushed_ns;
	bool output_ended, output_failed;
};

static void select_calls(struct trace_command *trace)
{
	struct trace_options *options = &trace->options;
	AUTO_BUFFER struct buffer notes = { 0 };
	struct error *err =
		syscall_selection_create(options->events.items, options->events.count,
					 options->string_size, &notes, &trace->selection);
	if (err) {
		cli_finish(err);
		exit(EXIT_USAGE);
	}
	options->tracing.setup.selection = trace->selection;
	if (options->tracing.filter.paths.count || options->save)
		syscall_selection_copy_cwd(trace->selection);
	buffer_text(&notes);
	for (char *rest = notes.data, *line; (line = strsep(&rest, "\n")) && *line;)
		cli_say("%s", line);
}

static struct error *open_output(struct trace_command *trace)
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

// Prints the advice that follows the trace, and is no part of its output.
static void say_hints(struct trace_command *trace, const struct capture *capture)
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
	trace_view_put(((struct trace_command *)run)->view, capture, record);
}

// Without an output there is no point in going on, unless there is a capture to complete.
static void push(struct trace_command *trace)
{
	trace->pushed_ns = now_ns();
	if (trace->output_ended || output_publish(&trace->out))
		return;
	trace->output_ended = true;
	trace->run.loop.is_done |= !trace->options.save;
	trace->output_failed = cli_finish(output_flush(&trace->out));
	if (!trace->output_failed)
		cli_say("nothing reads %s any more, so the trace ends here", trace->out.name);
}

static struct error *tick(struct run *run)
{
	struct trace_command *trace = (struct trace_command *)run;
	if (now_ns() - trace->pushed_ns >= PUSH_NS)
		push(trace);
	return NULL;
}

static struct error *finish(struct run *run)
{
	struct trace_command *trace = (struct trace_command *)run;
	trace_view_finish(trace->view, run->recording.mirror);
	push(trace);
	return NULL;
}

// The notes go to standard error, and into any other output too, since that may be read alone.
static void put_notes(struct trace_command *trace, const struct capture *capture)
{
	if (trace->out.fd != STDERR_FILENO && !output_is_terminal(&trace->out))
		trace_view_put_notes(trace->view, capture);
}

static void summarize(struct run *run)
{
	struct trace_command *trace = (struct trace_command *)run;
	if (!trace->output_ended)
		put_notes(trace, run->recording.mirror);
	push(trace);
	say_hints(trace, run->recording.mirror);
	if (run->recording.file.path)
		cli_say("%s saved in %s, for `sonde trace -i` and `sonde report`",
			phrase_counted(run->recording.mirror->totals.samples, "system call").text,
			run->recording.file.path);
}

static int trace_live(struct trace_command *trace)
{
	static const struct run_hooks hooks = {
		.observe = observe,
		.tick = tick,
		.finish = finish,
		.summarize = summarize,
	};
	inputs_add_private(); // the text has what the target reads and writes
	if (cli_finish(open_output(trace)))
		return EXIT_FAILURE;
	trace->run.mode = &trace->options.tracing.mode;
	trace->run.command = trace->options.command;
	trace->run.output = trace->options.save;
	trace->run.output_remedy = "give --save a file that can be written, on a disk with room";
	return cli_run(&trace->run, &hooks) ?: trace->output_failed;
}

static struct error *check_saved(const struct trace_command *trace, const struct capture *capture)
{
	if (!capture_measure(capture, &form_syscalls) && capture->damage)
		return error_create(capture->damage->code, capture->damage->remedy, "%s",
				    capture->damage->cause);
	if (!capture_measure(capture, &form_syscalls))
		return error_create(EINVAL,
				    "read it with `sonde report`, or make a trace with --save",
				    "%s is not a trace of system calls", capture->name);
	if (trace->options.stacks && !capture->trace.has_stacks)
		return error_create(EINVAL, "trace again with --stacks", "%s has no stacks",
				    capture->name);
	return NULL;
}

static struct error *trace_saved(struct trace_command *trace)
{
	const struct call_filter *filter = &trace->options.tracing.filter;
	AUTO(capture_cleanup) struct capture *capture = NULL;
	struct error *err = capture_open(trace->options.input, &capture);
	if (err && err->remedy && strstr(err->remedy, "sonde record"))
		err->remedy = "name a file made by `sonde trace --save FILE -- COMMAND`";
	TRY(err);
	struct capture_record record;
	bool more = capture_next_skipping_mappings(capture, &record);
	TRY(check_saved(trace, capture));
	reading_stdout();
	TRY(open_output(trace));

	uint64_t calls_left = filter->max_calls ?: UINT64_MAX;
	for (; more && calls_left && !trace->out.failure; more = capture_next(capture, &record)) {
		bool is_call = record.kind == CAPTURE_SYSCALL;
		struct syscall_call call;
		if (is_call)
			call = trace_call_of(&record.syscall);
		if (!tracing_wants_record(&trace->options.tracing, capture, &record,
					  is_call ? &call : NULL))
			continue;
		if (is_call) {
			record.syscall.continued &= !call_filter_needs_results(filter);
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
	say_hints(trace, capture);
	if (capture->damage)
		cli_say("%s; this is the part before that", capture->damage->cause);
	return NULL;
}

static void trace_deinit(struct trace_command *trace)
{
	trace_view_destroy(trace->view);
	output_abandon(&trace->out);
	syscall_selection_destroy(trace->selection);
	trace_options_deinit(&trace->options);
}

int command_trace(int argc, char **argv)
{
	AUTO(trace_deinit) struct trace_command trace = { 0 };
	trace_options_init(&trace.options, argc, argv);
	trace.run.scope = trace.options.scope;
	select_calls(&trace);
	return trace.options.input ? cli_finish(trace_saved(&trace)) : trace_live(&trace);
}
