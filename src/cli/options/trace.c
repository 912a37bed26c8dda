#include "cli/options/trace.h"

#include <limits.h>

#include "base/moment.h"
#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/sampling.h"
#include "cli/options/scope.h"
#include "syscall/path_match.h"

#define DEFAULT_STRING_SIZE 32

static uint64_t parse_ms(const char *option, const char *text)
{
	uint64_t time_ns;
	if (!duration_parse(text, NS_PER_MS, &time_ns))
		options_fail(
			"%s takes milliseconds, such as 10 or 0.5, or a time such as 2s, not '%s'",
			option, text);
	return time_ns;
}

// There is one unwinder, which picks its method for each frame, and copies as much as it needs.
static void parse_call_graph(struct option_call *call)
{
	struct trace_options *options = call->input;
	static const char *const methods[] = { "dwarf", "fp", "lbr" };
	const char *comma = strchrnul(call->text, ',');
	AUTO_FREE char *method = xstrndup(call->text, comma - call->text);
	OPTIONS_CHOOSE("--call-graph", method, methods);
	uint64_t size = *comma ? options_number("--call-graph", comma + 1, 1, UINT32_MAX) : 0;
	if (size && string_equal(method, "fp"))
		options->style.max_stack = size;
	options->stacks = true;
}

static void parse_pids(struct option_call *call)
{
	struct trace_options *options = call->input;
	AUTO_FREE char *copy = xstrdup(call->text);
	for (char *rest = copy, *word; (word = strsep(&rest, ", \n"));)
		vector_push(&options->tracing.filter.hidden_pids,
			    (pid_t)options_number("--filter-pids", word, 1, INT32_MAX));
}

// Adds the glob for `rest` within a folder, whose own name is no glob.
static void add_path(struct trace_options *options, const char *folder, const char *rest)
{
	struct buffer glob = { 0 };
	for (; *folder; folder++) {
		if (strchr("*?[\\", *folder))
			buffer_putc(&glob, '\\');
		buffer_putc(&glob, *folder);
	}
	buffer_printf(&glob, "%s%s", glob.size ? "/" : "", rest);
	buffer_text(&glob);
	path_normalize(glob.data);
	vector_push(&options->whole_paths, glob.data);
	vector_push(&options->tracing.filter.paths, glob.data);
}

// The kernel names a descriptor and a working directory without links, `.` or `..`. So the glob is
// also tried with the longest part of it that exists spelt that way.
static void parse_path(struct option_call *call)
{
	struct trace_options *options = call->input;
	const char *glob = call->text;
	if (!*glob)
		options_fail("--path takes a path, or a glob such as '*.conf'");
	vector_push(&options->tracing.filter.paths, glob);
	if (!starts_with(glob, "./")) // without that it would match in any directory
		add_path(options, "", glob);
	AUTO_FREE char *prefix = xstrdup(glob);
	char real[PATH_MAX];
	for (char *end = strchr(prefix, '\0'); end && end > prefix; end = strrchr(prefix, '/')) {
		*end = '\0';
		if (realpath(prefix, real))
			return add_path(options, real, glob + (end - prefix));
	}
}

static void check_source(const struct trace_options *options)
{
	const struct scope *scope = &options->scope;
	bool is_live = options->command || scope->kind != SCOPE_COMMAND;
	if (!options->input && !is_live)
		options_fail("trace needs a command, -p PID or -i FILE, as in `sonde trace -- ls`");
	if (options->input && (is_live || scope->cpus.count || scope->no_inherit))
		options_fail(
			"-i prints a saved trace, so it takes no command and nothing to attach to");
	if (options->input && options->live_option)
		options_fail("--%s applies while tracing, so drop it or drop -i",
			     options->live_option);
}

static void finish(void *input)
{
	struct trace_options *options = input;
	struct trace_style *style = &options->style;
	struct tracing_mode *tracing = &options->tracing;
	check_source(options);
	const char *needs_bpf = run_mode_unsupported(&tracing->mode, &options->scope);
	if (needs_bpf)
		options_fail("%s needs BPF, so drop it or drop --engine ptrace", needs_bpf);
	if (tracing->setup.uses_seccomp &&
	    (options->scope.kind != SCOPE_COMMAND || options->scope.no_inherit))
		options_fail("--seccomp-bpf needs a command whose children are traced too, so drop "
			     "it, or drop %s",
			     options->scope.kind == SCOPE_COMMAND ? "--no-inherit" :
								    "what it attaches to");
	if (options->output && options->save && string_equal(options->output, options->save))
		options_fail("-o and --save cannot both write to %s", options->save);

	style->summary = options->summary_only || options->with_summary || style->summary_errnos;
	style->lines = options->with_summary || !style->summary;
	options->stacks |= tracing->wants_kernel_stacks || tracing->filter.min_depth ||
			   (style->max_stack && style->max_stack != SIZE_MAX);
	bool uses_stacks = style->lines || options->save || tracing->filter.min_depth;
	tracing->setup.stacks = options->stacks && uses_stacks;
	tracing->setup.kernel_stacks = tracing->wants_kernel_stacks && uses_stacks;
}

static void ignore_perf_option(struct option_call *call)
{
	cli_say("ignoring %s, which only perf needs", call->option);
}

// A flag that selects events is refused, since ignoring it would show the wrong events.
static void refuse_perf_option(struct option_call *call)
{
	options_fail("perf's %s is not supported: select calls with -e, --path, "
		     "--failure, -p or --cgroup",
		     call->option);
}

// The rest of perf's flags. sonde always does what the first two ask for.
static const struct option_row perf_rows[] = {
	{ "comm", .flags = OPTION_HIDDEN },
	{ "syscalls", .flags = OPTION_HIDDEN },
	{ "mmap-pages", 'm', "PAGES", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "force", 'f', .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "verbose", 'v', .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "proc-map-timeout", 0, "MS", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "sort-events", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "tool_stats", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "sched", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "print-sample", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "libtraceevent_print", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "map-dump", 0, "MAP", .handle = ignore_perf_option, .flags = OPTION_HIDDEN },
	{ "pf", 'F', "KIND", .handle = refuse_perf_option,
	  .flags = OPTION_HIDDEN | OPTION_ARG_OPTIONAL },
	{ "uid", 'u', "USER", .handle = refuse_perf_option, .flags = OPTION_HIDDEN },
	{ "filter", 0, "EXPRESSION", .handle = refuse_perf_option, .flags = OPTION_HIDDEN },
	{ "switch-on", 0, "EVENT", .handle = refuse_perf_option, .flags = OPTION_HIDDEN },
	{ "switch-off", 0, "EVENT", .handle = refuse_perf_option, .flags = OPTION_HIDDEN },
	{ "show-on-off-events", .handle = refuse_perf_option, .flags = OPTION_HIDDEN },
};

static const struct option_set perf_option_set = { OPT_ROWS(perf_rows) };

static void note_live(struct option_call *call)
{
	struct trace_options *options = call->input;
	options->live_option = call->row->name;
}

static void parse_engine(struct option_call *call)
{
	struct trace_options *options = call->input;
	note_live(call);
	options_choose_engine(&options->tracing.mode, call->text);
}

static void refuse_record(struct option_call *call)
{
	if (string_equal(call->text, "record") && !call->state->quoted)
		options_fail("for perf's `trace record`, use `sonde trace --save FILE`");
}

#define OPT_INPUT struct trace_options
static const struct option_row rows[] = {
	{ .doc = "Which calls:", .group = 2 },
	{ "event", 'e', "LIST",
	  "Names, globs and classes (%file, %net, %memory, %process, %signal), with commas; a "
	  "leading ! takes all others",
	  OPT_APPEND(events) },
	{ "expr", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "path", 0, "GLOB", "Only calls on a matching path, or on its descriptor", parse_path },
	{ "failure", 0, NULL, "Only calls that failed", OPT_FLAG(tracing.filter.failures_only) },
	{ "duration", 0, "MS", "Only calls that took this long",
	  OPT_UINT64(tracing.filter.min_duration_ns, parse_ms) },
	{ "delay", 'D', "MS", "Nothing from the first MS",
	  OPT_UINT64(tracing.filter.delay_ns, parse_ms) },
	{ "filter-pids", 0, "PID,...", "Nothing from these processes", parse_pids },
	{ "max-events", 0, "N", "Stop tracing after N calls",
	  OPT_NUMBER(tracing.filter.max_calls, 1, INT64_MAX) },

	{ .doc = "Stacks:", .group = 3 },
	{ "stacks", 0, NULL, "Show the stack that made each call", OPT_FLAG(stacks) },
	{ "call-graph", 0, "dwarf|fp", "--stacks, as perf spells it", parse_call_graph },
	OPT_FRAMES(style.all_frames),
	{ "max-stack", 0, "N", "Show only the innermost N frames",
	  OPT_NUMBER(style.max_stack, 0, UINT32_MAX) },
	{ "min-stack", 0, "N", "Only calls with N frames or more",
	  OPT_NUMBER(tracing.filter.min_depth, 0, UINT32_MAX) },
	{ "kernel-syscall-graph", 0, NULL, "Add the kernel's frames", note_live,
	  OPT_FLAG(tracing.wants_kernel_stacks) },

	{ .doc = "Output:", .group = 4 },
	{ "output", 'o', "FILE", "Write to FILE, or - for standard output", OPT_TEXT(output) },
	OPT_TEXT_OR_JSON(0, style.json),
	{ "string-size", 0, "N", "Show N bytes of each buffer (32)", note_live,
	  OPT_NUMBER(string_size, 0, SYSCALL_MAX_COPY) },
	{ "time", 'T', NULL, "Show the monotonic clock, not the time since the start",
	  OPT_FLAG(style.absolute_time) },
	{ "summary", 's', NULL, "Only a summary for each thread", OPT_FLAG(summary_only) },
	{ "with-summary", 'S', NULL, "The calls, then the summary", OPT_FLAG(with_summary) },
	{ "errno-summary", 0, NULL, "Count each error in the summary",
	  OPT_FLAG(style.summary_errnos) },
	{ "save", 0, "FILE", "Also write a capture, for -i and `sonde report`", note_live,
	  OPT_TEXT(save) },
	{ "input", 'i', "FILE", "Print a saved trace, on standard output", OPT_TEXT(input) },
	{ "engine", 0, "NAME", "bpf or ptrace; by default, the first that works", parse_engine },
	{ "seccomp-bpf", 0, NULL,
	  "Make -e faster under ptrace with a seccomp filter; COMMAND then dies if sonde does",
	  note_live, OPT_FLAG(tracing.setup.uses_seccomp) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands = { OPT_COMMAND(command), .handle = refuse_record },
	.finish = finish,
	.children = { { OPT_CHILD(scope_option_set, scope),
			"What to trace, other than COMMAND:", 1 },
		      { &perf_option_set } },
	.args_doc = "[--] COMMAND [ARG...]\n-p PID\n-i FILE",
	.doc = "Show each system call of a program, its threads and its children, on standard "
	       "error.\vThe exit status is COMMAND's.\n\n"
	       "Examples:\n"
	       "  sonde trace -e openat --stacks -- git status    # which code opens what\n"
	       "  sonde trace -e %file --failure -- make          # what it cannot find\n"
	       "  sonde trace --duration 10 -p 1234               # where a server waits\n"
	       "  sonde trace -s --stacks --save t.data -- make   # then: sonde report t.data",
};

void trace_options_init(struct trace_options *options, int argc, char **argv)
{
	*options = (struct trace_options){
		.tracing.mode.ops = &tracing_ops,
		.string_size = DEFAULT_STRING_SIZE,
		.style.max_stack = SIZE_MAX,
	};
	options_parse(&option_set, argc, argv, options);
}

void trace_options_deinit(struct trace_options *options)
{
	vector_free(&options->events);
	vector_for_each(path, &options->whole_paths)
		free(*path);
	vector_free(&options->whole_paths);
	call_filter_deinit(&options->tracing.filter);
}
