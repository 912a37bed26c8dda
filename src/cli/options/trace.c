#include "cli/options/trace.h"

#include <limits.h>

#include "base/moment.h"
#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/sampling.h"
#include "cli/options/scope.h"
#include "syscall/path_match.h"

#define DEFAULT_STRING_SIZE 32

enum {
	OPTION_STACKS = 0x100,
	OPTION_CALL_GRAPH,
	OPTION_KERNEL_STACKS,
	OPTION_MAX_STACK,
	OPTION_MIN_STACK,
	OPTION_PATH,
	OPTION_FAILURE,
	OPTION_DURATION,
	OPTION_MAX_EVENTS,
	OPTION_FILTER_PIDS,
	OPTION_FORMAT,
	OPTION_STRING_SIZE,
	OPTION_ERRNO_SUMMARY,
	OPTION_SAVE,
	OPTION_ENGINE,
	OPTION_SECCOMP,
};

static const struct argp_option option_list[] = {
	{ NULL, 0, NULL, 0, "Which calls:", 2 },
	{ "event", 'e', "LIST", 0,
	  "Names, globs and classes (%file, %net, %memory, %process, %signal), with commas; a "
	  "leading ! takes all others" },
	{ "expr", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN },
	{ "path", OPTION_PATH, "GLOB", 0, "Only calls on a matching path, or on its descriptor" },
	{ "failure", OPTION_FAILURE, NULL, 0, "Only calls that failed" },
	{ "duration", OPTION_DURATION, "MS", 0, "Only calls that took this long" },
	{ "delay", 'D', "MS", 0, "Nothing from the first MS" },
	{ "filter-pids", OPTION_FILTER_PIDS, "PID,...", 0, "Nothing from these processes" },
	{ "max-events", OPTION_MAX_EVENTS, "N", 0, "Stop tracing after N calls" },

	{ NULL, 0, NULL, 0, "Stacks:", 3 },
	{ "stacks", OPTION_STACKS, NULL, 0, "Show the stack that made each call" },
	{ "call-graph", OPTION_CALL_GRAPH, "dwarf|fp", 0, "--stacks, as perf spells it" },
	{ "max-stack", OPTION_MAX_STACK, "N", 0, "Show only the innermost N frames" },
	{ "min-stack", OPTION_MIN_STACK, "N", 0, "Only calls with N frames or more" },
	{ "kernel-syscall-graph", OPTION_KERNEL_STACKS, NULL, 0, "Add the kernel's frames" },

	{ NULL, 0, NULL, 0, "Output:", 4 },
	{ "output", 'o', "FILE", 0, "Write to FILE, or - for standard output" },
	OPTIONS_TEXT_OR_JSON(OPTION_FORMAT),
	{ "string-size", OPTION_STRING_SIZE, "N", 0, "Show N bytes of each buffer (32)" },
	{ "time", 'T', NULL, 0, "Show the monotonic clock, not the time since the start" },
	{ "summary", 's', NULL, 0, "Only a summary for each thread" },
	{ "with-summary", 'S', NULL, 0, "The calls, then the summary" },
	{ "errno-summary", OPTION_ERRNO_SUMMARY, NULL, 0, "Count each error in the summary" },
	{ "save", OPTION_SAVE, "FILE", 0, "Also write a capture, for -i and `sonde report`" },
	{ "input", 'i', "FILE", 0, "Print a saved trace, on standard output" },
	{ "engine", OPTION_ENGINE, "NAME", 0, "bpf or ptrace; by default, the first that works" },
	{ "seccomp-bpf", OPTION_SECCOMP, NULL, 0,
	  "Make -e faster under ptrace with a seccomp filter; COMMAND then dies if sonde does" },
	{ 0 },
};

// The rest of perf's flags. Unless a flag has a letter, its key says how it is treated.
enum {
	PERF_DEFAULT = 0x200, // sonde always does what it asks for
	PERF_IGNORED = 0x210,
	PERF_REFUSED = 0x220,
};

static const struct argp_option perf_option_list[] = {
	{ "comm", PERF_DEFAULT, NULL, OPTION_HIDDEN },
	{ "syscalls", PERF_DEFAULT + 1, NULL, OPTION_HIDDEN },
	{ "mmap-pages", 'm', "PAGES", OPTION_HIDDEN },
	{ "force", 'f', NULL, OPTION_HIDDEN },
	{ "verbose", 'v', NULL, OPTION_HIDDEN },
	{ "proc-map-timeout", PERF_IGNORED, "MS", OPTION_HIDDEN },
	{ "sort-events", PERF_IGNORED + 1, NULL, OPTION_HIDDEN },
	{ "tool_stats", PERF_IGNORED + 2, NULL, OPTION_HIDDEN },
	{ "sched", PERF_IGNORED + 3, NULL, OPTION_HIDDEN },
	{ "print-sample", PERF_IGNORED + 4, NULL, OPTION_HIDDEN },
	{ "libtraceevent_print", PERF_IGNORED + 5, NULL, OPTION_HIDDEN },
	{ "map-dump", PERF_IGNORED + 6, "MAP", OPTION_HIDDEN },
	{ "pf", 'F', "KIND", OPTION_HIDDEN | OPTION_ARG_OPTIONAL },
	{ "uid", 'u', "USER", OPTION_HIDDEN },
	{ "filter", PERF_REFUSED, "EXPRESSION", OPTION_HIDDEN },
	{ "switch-on", PERF_REFUSED + 1, "EVENT", OPTION_HIDDEN },
	{ "switch-off", PERF_REFUSED + 2, "EVENT", OPTION_HIDDEN },
	{ "show-on-off-events", PERF_REFUSED + 3, NULL, OPTION_HIDDEN },
	{ 0 },
};

// A flag that selects events is refused, since ignoring it would show the wrong events.
static error_t parse_perf_option(int key, char *arg UNUSED, struct argp_state *state UNUSED)
{
	const struct argp_option *option = perf_option_list;
	while (option->name && option->key != key)
		option++;
	if (!option->name)
		return ARGP_ERR_UNKNOWN;
	if (key >= PERF_REFUSED || key == 'F' || key == 'u')
		options_fail("perf's --%s is not supported: select calls with -e, --path, "
			     "--failure, -p or --cgroup",
			     option->name);
	if (key < PERF_DEFAULT || key >= PERF_IGNORED)
		cli_say("ignoring --%s, which only perf needs", option->name);
	return 0;
}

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
static void parse_call_graph(struct trace_options *options, const char *text)
{
	static const char *const methods[] = { "dwarf", "fp", "lbr" };
	const char *comma = strchrnul(text, ',');
	AUTO_FREE char *method = xstrndup(text, comma - text);
	OPTIONS_CHOOSE("--call-graph", method, methods);
	uint64_t size = *comma ? options_number("--call-graph", comma + 1, 1, UINT32_MAX) : 0;
	if (size && string_equal(method, "fp"))
		options->style.max_stack = size;
	options->stacks = true;
}

static void parse_pids(struct call_filter *filter, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy, *word; (word = strsep(&rest, ", \n"));)
		vector_push(&filter->hidden_pids,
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
static void parse_path(struct trace_options *options, const char *glob)
{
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

static bool parse_filter(struct trace_options *options, int key, const char *arg)
{
	struct call_filter *filter = &options->tracing.filter;
	if (key == OPTION_PATH)
		parse_path(options, arg);
	else if (key == OPTION_FAILURE)
		filter->failures_only = true;
	else if (key == OPTION_DURATION)
		filter->min_duration_ns = parse_ms("--duration", arg);
	else if (key == 'D')
		filter->delay_ns = parse_ms("--delay", arg);
	else if (key == OPTION_FILTER_PIDS)
		parse_pids(filter, arg);
	else if (key == OPTION_MAX_EVENTS)
		filter->max_calls = options_number("--max-events", arg, 1, INT64_MAX);
	else if (key == OPTION_MIN_STACK)
		filter->min_depth = options_number("--min-stack", arg, 0, UINT32_MAX);
	else
		return false;
	return true;
}

// The options that matter only while parsing.
struct trace_parser {
	struct trace_options *options;
	bool summary_only, with_summary;
	const char *live_option; // an option that does not apply to a saved trace
};

static bool parse_output(struct trace_parser *parser, int key, const char *arg)
{
	struct trace_options *options = parser->options;
	if (key == 'o')
		options->output = arg;
	else if (key == OPTION_FORMAT)
		options->style.json = options_is_json(arg);
	else if (key == 'T')
		options->style.absolute_time = true;
	else if (key == 's')
		parser->summary_only = true;
	else if (key == 'S')
		parser->with_summary = true;
	else if (key == OPTION_ERRNO_SUMMARY)
		options->style.summary_errnos = true;
	else if (key == OPTION_MAX_STACK)
		options->style.max_stack = options_number("--max-stack", arg, 0, UINT32_MAX);
	else
		return false;
	return true;
}

static void check_source(const struct trace_parser *parser)
{
	const struct trace_options *options = parser->options;
	const struct scope *scope = &options->scope;
	bool is_live = options->command || scope->kind != SCOPE_COMMAND;
	if (!options->input && !is_live)
		options_fail("trace needs a command, -p PID or -i FILE, as in `sonde trace -- ls`");
	if (options->input && (is_live || scope->cpus.count || scope->no_inherit))
		options_fail(
			"-i prints a saved trace, so it takes no command and nothing to attach to");
	if (options->input && parser->live_option)
		options_fail("%s applies while tracing, so drop it or drop -i",
			     parser->live_option);
}

static void finish(const struct trace_parser *parser)
{
	struct trace_options *options = parser->options;
	struct trace_style *style = &options->style;
	struct tracing_mode *tracing = &options->tracing;
	check_source(parser);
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

	style->summary = parser->summary_only || parser->with_summary || style->summary_errnos;
	style->lines = parser->with_summary || !style->summary;
	options->stacks |= tracing->wants_kernel_stacks || tracing->filter.min_depth ||
			   (style->max_stack && style->max_stack != SIZE_MAX);
	bool uses_stacks = style->lines || options->save || tracing->filter.min_depth;
	tracing->setup.stacks = options->stacks && uses_stacks;
	tracing->setup.kernel_stacks = tracing->wants_kernel_stacks && uses_stacks;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct trace_parser *parser = state->input;
	struct trace_options *options = parser->options;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->scope;
		return 0;
	case 'e':
		vector_push(&options->events, arg);
		return 0;
	case 'i':
		options->input = arg;
		return 0;
	case OPTION_STACKS:
		options->stacks = true;
		return 0;
	case OPTION_CALL_GRAPH:
		parse_call_graph(options, arg);
		return 0;
	case OPTION_KERNEL_STACKS:
		options->tracing.wants_kernel_stacks = true;
		parser->live_option = "--kernel-syscall-graph";
		return 0;
	case OPTION_STRING_SIZE:
		parser->live_option = "--string-size";
		options->string_size = options_number("--string-size", arg, 0, SYSCALL_MAX_COPY);
		return 0;
	case OPTION_SAVE:
		parser->live_option = "--save";
		options->save = arg;
		return 0;
	case OPTION_ENGINE:
		parser->live_option = "--engine";
		options_choose_engine(&options->tracing.mode, arg);
		return 0;
	case OPTION_SECCOMP:
		parser->live_option = "--seccomp-bpf";
		options->tracing.setup.uses_seccomp = true;
		return 0;
	case ARGP_KEY_ARG:
		if (string_equal(arg, "record") && !state->quoted)
			options_fail("for perf's `trace record`, use `sonde trace --save FILE`");
		options->command = options_take_command(state);
		return 0;
	case ARGP_KEY_END:
		finish(parser);
		return 0;
	default:
		return parse_filter(options, key, arg) || parse_output(parser, key, arg) ?
			       0 :
			       ARGP_ERR_UNKNOWN;
	}
}

static const struct argp perf_argp = { .options = perf_option_list, .parser = parse_perf_option };

static const struct argp argp = {
	.options = option_list,
	.parser = parse_option,
	.args_doc = "[--] COMMAND [ARG...]\n-p PID\n-i FILE",
	.doc = "Show each system call of a program, its threads and its children, on standard "
	       "error.\vThe exit status is COMMAND's.\n\n"
	       "Examples:\n"
	       "  sonde trace -e openat --stacks -- git status    # which code opens what\n"
	       "  sonde trace -e %file --failure -- make          # what it cannot find\n"
	       "  sonde trace --duration 10 -p 1234               # where a server waits\n"
	       "  sonde trace -s --stacks --save t.data -- make   # then: sonde report t.data",
	.children =
		(const struct argp_child[]){
			{ &scope_argp, 0, "What to trace, other than COMMAND:", 1 },
			{ &perf_argp },
			{ 0 },
		},
};

void trace_options_init(struct trace_options *options, int argc, char **argv)
{
	*options = (struct trace_options){
		.tracing.mode.ops = &tracing_ops,
		.string_size = DEFAULT_STRING_SIZE,
		.style.max_stack = SIZE_MAX,
	};
	options_parse(&argp, argc, argv, &(struct trace_parser){ options });
}

void trace_options_deinit(struct trace_options *options)
{
	vector_free(&options->events);
	vector_for_each(path, &options->whole_paths)
		free(*path);
	vector_free(&options->whole_paths);
	call_filter_deinit(&options->tracing.filter);
}
