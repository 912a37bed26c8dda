#include "compat/control/opcontrol_options.h"

#include "base/file.h"
#include "cli/options/scope.h"
#include "compat/events/event.h"
#include "compat/tool.h"
#include "session/session.h"

#define DEEPEST_CALLGRAPH 131072

struct opcontrol_parser {
	struct opcontrol_options *options;
	const char *action; // its option's name
	bool has_setting; // other than --session-dir
	bool says_setup;
	size_t events;
};

static __attribute__((noreturn)) void refuse_combination(const char *name)
{
	tool_fail("Option \"--%s\" not valid with other options.", name);
}

// For the handler of a setting: notes that one was given, and returns where to store it.
static struct settings_file *begin_setting(const struct option_call *call)
{
	struct opcontrol_parser *parse = call->input;
	parse->has_setting = true;
	return &parse->options->changes;
}

static void add_event(struct option_call *call)
{
	struct opcontrol_parser *parse = call->input;
	struct settings_file *changes = begin_setting(call);
	struct op_spec spec;
	options_fail_on(op_spec_parse(call->text, OP_WITH_COUNT, &spec));
	if (parse->events == OP_MOST_EVENTS)
		options_fail("there can be at most %d events", OP_MOST_EVENTS);
	AUTO_FREE char *name = xasprintf(OP_KEY_EVENT "%zu", parse->events++);
	AUTO_FREE char *whole = op_spec_format(&spec);
	bool has_rate = spec.event->kind == OP_EVENT_TIMER && spec.count;
	settings_set(changes, name, has_rate ? call->text : whole);
	settings_set_number(changes, OP_KEY_EVENT_COUNT, parse->events);
}

static void set_separation(struct option_call *call)
{
	struct settings_file *changes = begin_setting(call);
	static const struct {
		const char *name;
		unsigned bits;
	} kinds[] = {
		{ "none" },
		{ "lib", OP_SEPARATE_LIB },
		{ "library", OP_SEPARATE_LIB },
		{ "kernel", OP_SEPARATE_LIB | OP_SEPARATE_KERNEL },
		{ "thread", OP_SEPARATE_THREAD },
		{ "cpu", OP_SEPARATE_CPU },
		{ "all", ~0U },
	};
	unsigned bits = 0;
	for (const char *word; (word = strsep(&call->text, ","));)
		bits |= kinds[OPTIONS_CHOOSE("--separate", word, kinds)].bits;
	for (size_t bit = 0; bit < ARRAY_LEN(op_separation_keys); bit++)
		settings_set_number(changes, op_separation_keys[bit], bits >> bit & 1);
}

// The daemon may be started from any folder.
static char *absolute(const char *option, const char *text)
{
	if (!*text)
		options_fail("%s needs a value", option);
	AUTO_FREE char *path = path_expand_home(text);
	AUTO_FREE char *here = get_current_dir_name();
	return realpath(path, NULL)	     ?:
		       *path == '/' || !here ? TAKE(path) :
					       xasprintf("%s/%s", here, path);
}

static void set_path(struct settings_file *changes, const char *name, const char *option,
		     const char *text)
{
	AUTO_FREE char *path = absolute(option, text);
	settings_set(changes, name, path);
}

static void set_vmlinux(struct option_call *call)
{
	struct settings_file *changes = begin_setting(call);
	if (!call->text || string_equal(call->text, "none"))
		return settings_set(changes, OP_KEY_VMLINUX, "none");
	set_path(changes, OP_KEY_VMLINUX, "--vmlinux", call->text);
	if (access(settings_get(changes, OP_KEY_VMLINUX), F_OK) < 0)
		tool_fail("The specified vmlinux file \"%s\" doesn't exist.", call->text);
}

static void set_verbose(struct option_call *call)
{
	static const char *const kinds[] = { "all",    "sfile", "arcs", "samples",
					     "module", "misc",	"ext" };
	for (const char *word; (word = strsep(&call->text, ","));)
		OPTIONS_CHOOSE("--verbose", word, kinds);
	((struct opcontrol_parser *)call->input)->options->is_verbose = true;
}

static void set_images(struct option_call *call)
{
	struct settings_file *changes = begin_setting(call);
	char *list = call->text;
	AUTO_BUFFER struct buffer paths = { 0 };
	for (const char *word;
	     !string_equal(list ?: "all", "all") && (word = strsep(&list, ","));) {
		AUTO_FREE char *path =
			strchr("*?", *word) && *word ? xstrdup(word) : absolute("--image", word);
		buffer_printf(&paths, "%s%s", paths.size ? "," : "", path);
	}
	settings_set(changes, OP_KEY_IMAGES, buffer_text(&paths));
}

static void set_cgroup(struct option_call *call)
{
	struct settings_file *changes = begin_setting(call);
	if (string_equal(call->text, "none"))
		settings_set(changes, OP_CGROUP, "");
	else
		set_path(changes, OP_CGROUP, "--cgroup", scope_find_cgroup(call->text));
}

static void set_callgraph(struct option_call *call)
{
	settings_set_number(begin_setting(call), OP_KEY_CALLGRAPH,
			    options_number("--callgraph", call->text, 0, DEEPEST_CALLGRAPH));
}

static void set_session_dir(struct option_call *call)
{
	struct opcontrol_parser *parse = call->input;
	set_path(&parse->options->changes, OP_SESSION_DIR, "--session-dir", call->text);
}

static void ignore(struct option_call *call)
{
	begin_setting(call);
	tool_ignore(call);
}

// daemonrc keeps some of these numbers.
static void ignore_number(struct option_call *call)
{
	static const struct {
		const char *option, *key;
	} kept[] = {
		{ "--buffer-size", OP_BUFFER_SIZE },
		{ "--buffer-watershed", OP_BUFFER_WATERSHED },
		{ "--cpu-buffer-size", OP_CPU_BUFFER_SIZE },
	};
	uint64_t number = options_number(call->option, call->text, 0, UINT32_MAX);
	array_for_each(setting, kept) {
		if (string_equal(setting->option, call->option))
			settings_set_number(begin_setting(call), setting->key, number);
	}
	ignore(call);
}

static void set_action(struct option_call *call)
{
	struct opcontrol_parser *parse = call->input;
	if (call->row->tag == OPCONTROL_SAVE)
		options_fail_on(session_check_name(parse->options->session = call->text));
	if (parse->action)
		refuse_combination(call->row->name);
	parse->action = call->row->name;
	parse->options->action = call->row->tag;
}

static void check_combination(void *input)
{
	const struct opcontrol_parser *parse = input;
	enum opcontrol_action action = parse->options->action;
	bool starts = action == OPCONTROL_START || action == OPCONTROL_START_DAEMON;
	if (parse->action && !starts && (parse->has_setting || parse->says_setup))
		refuse_combination(parse->action);
	if (parse->options->is_verbose && !starts)
		tool_fail("Option \"--verbose\" may only be used with --start or --start-daemon.");
	if (!parse->action && !parse->has_setting && !parse->options->changes.count)
		tool_fail("No options specified for --setup.");
}

#define OPT_INPUT struct opcontrol_parser
static const struct option_row rows[] = {
	{ .doc = "Actions, one at a time:", .group = 1 },
	{ "setup", 0, NULL, "Only store the settings", OPT_FLAG(says_setup) },
	{ "init", 0, NULL, "Nothing: there is no module to load", set_action, OPCONTROL_INIT },
	{ "start", 's', NULL, "Start sampling, and the daemon if need be", set_action,
	  OPCONTROL_START },
	{ "start-daemon", 0, NULL, "Start the daemon, paused", set_action, OPCONTROL_START_DAEMON },
	{ "dump", 'd', NULL, "Make all samples so far readable", set_action, OPCONTROL_DUMP },
	{ "stop", 't', NULL, "Pause sampling", set_action, OPCONTROL_STOP },
	{ "shutdown", 'h', NULL, "Stop, and end the daemon", set_action, OPCONTROL_SHUTDOWN },
	{ "reset", 0, NULL, "Empty the current session", set_action, OPCONTROL_RESET },
	{ "save", 0, "NAME", "Move the current session to NAME", set_action, OPCONTROL_SAVE },
	{ "deinit", 0, NULL, "Shut down; settings and samples stay", set_action, OPCONTROL_DEINIT },
	{ "status", 0, NULL, "Show the daemon, the settings and the counts", set_action,
	  OPCONTROL_STATUS },
	{ "list-events", 'l', NULL, "Run ophelp", set_action, OPCONTROL_LIST_EVENTS },
	{ .doc = "Settings, which are stored, and read when the daemon starts:", .group = 2 },
	{ "event", 'e', "SPEC", "NAME:COUNT[:MASK[:KERNEL[:USER]]], TIMER or default", add_event },
	{ "callgraph", 'c', "N", "How many callers `opreport -c` counts; 0 for all",
	  set_callgraph },
	{ "separate", 'p', "LIST", "none, lib, kernel, thread, cpu or all", set_separation },
	{ "image", 'i', "LIST", "Show only these binaries, or all", set_images },
	{ "no-vmlinux", 0, NULL, "Pool the kernel's samples", set_vmlinux },
	{ "vmlinux", 0, "FILE", "Show the kernel's samples by function", set_vmlinux },
	{ "session-dir", 0, "DIR", "Where the samples go (" OP_SYSTEM_DIR ")", set_session_dir },
	{ "cgroup", 0, "DIR", "Cover only this cgroup; none for the machine", set_cgroup },
	{ "verbose", 'V', "LIST", "With a start: log each slice too", set_verbose,
	  .flags = OPTION_ARG_OPTIONAL },
	{ "buffer-size", 0, "N", .handle = ignore_number, .flags = OPTION_HIDDEN },
	{ "buffer-watershed", 0, "N", .handle = ignore_number, .flags = OPTION_HIDDEN },
	{ "cpu-buffer-size", 0, "N", .handle = ignore_number, .flags = OPTION_HIDDEN },
	{ "s390hwsampbufsize", 0, "N", .handle = ignore_number, .flags = OPTION_HIDDEN },
	{ "kernel-range", 0, "START,END", .handle = ignore, .flags = OPTION_HIDDEN },
	{ "xen", 0, "FILE", .handle = ignore, .flags = OPTION_HIDDEN },
	{ "active-domains", 0, "LIST", .handle = ignore, .flags = OPTION_HIDDEN },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.finish = check_combination,
	.doc = "Profile the whole machine in the background.\v"
	       "Samples add up until --reset or --save. Note that -h shuts down.\n\n"
	       "Example:\n"
	       "  opcontrol --start --no-vmlinux\n"
	       "  opcontrol --shutdown\n"
	       "  opreport -l",
};

// The option that `word` names in full. Letters cannot be bundled, so that a mistyped -dt does not
// stop a recording.
static const struct option_row *find_option(const char *word)
{
	size_t length = strcspn(word, "=");
	array_for_each(option, rows) {
		if (option->name && starts_with(word, "--") && strlen(option->name) == length - 2 &&
		    starts_with(word + 2, option->name))
			return option;
		if (word[0] == '-' && word[1] && word[1] == option->letter &&
		    (!word[2] || option->arg))
			return option;
	}
	return NULL;
}

static void refuse_unknown(int argc, char **argv)
{
	static const char *const common[] = { "-?", "--help", "--usage", "-v", "--version" };
	for (int i = 1; i < argc; i++) {
		char *word = argv[i];
		array_for_each(known, common) {
			if (string_equal(word, *known))
				return;
		}
		const struct option_row *option = find_option(word);
		if (!option)
			tool_fail("Unknown option \"%s\". See opcontrol --help", word);
		bool has_value = word[1] == '-' ? strchr(word, '=') != NULL : word[2] != '\0';
		i += option->arg && !(option->flags & OPTION_ARG_OPTIONAL) && !has_value;
		if (word[1] != '-' && word[2] == '=') // getopt would keep the sign
			memmove(word + 2, word + 3, strlen(word + 2));
	}
}

void opcontrol_parse(int argc, char **argv, struct opcontrol_options *options)
{
	if (argc < 2) {
		options_print_help(&option_set);
		exit(EXIT_SUCCESS);
	}
	tool_refuse_pasted(&option_set, argc, argv);
	refuse_unknown(argc, argv);
	tool_parse(&option_set, argc, argv, &(struct opcontrol_parser){ options });
}
