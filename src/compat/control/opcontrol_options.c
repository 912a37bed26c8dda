#include "compat/control/opcontrol_options.h"

#include <stdio.h>

#include "base/file.h"
#include "cli/options/scope.h"
#include "compat/events/event.h"
#include "compat/tool.h"
#include "session/session.h"

#define DEEPEST_CALLGRAPH 131072

enum {
	SETUP = 0x200,
	NO_VMLINUX,
	VMLINUX,
	SESSION_DIR,
	CGROUP,
	BUFFER_SIZE,
	BUFFER_WATERSHED,
	CPU_BUFFER_SIZE,
	OBSOLETE_NUMBER,
	KERNEL_RANGE,
	XEN,
	ACTIVE_DOMAINS,
};

static const struct argp_option table[] = {
	{ NULL, 0, NULL, 0, "Actions, one at a time:", 1 },
	{ "setup", SETUP, NULL, 0, "Only store the settings" },
	{ "init", OPCONTROL_INIT, NULL, 0, "Nothing: there is no module to load" },
	{ "start", OPCONTROL_START, NULL, 0, "Start sampling, and the daemon if need be" },
	{ "start-daemon", OPCONTROL_START_DAEMON, NULL, 0, "Start the daemon, paused" },
	{ "dump", OPCONTROL_DUMP, NULL, 0, "Make all samples so far readable" },
	{ "stop", OPCONTROL_STOP, NULL, 0, "Pause sampling" },
	{ "shutdown", OPCONTROL_SHUTDOWN, NULL, 0, "Stop, and end the daemon" },
	{ "reset", OPCONTROL_RESET, NULL, 0, "Empty the current session" },
	{ "save", OPCONTROL_SAVE, "NAME", 0, "Move the current session to NAME" },
	{ "deinit", OPCONTROL_DEINIT, NULL, 0, "Shut down; settings and samples stay" },
	{ "status", OPCONTROL_STATUS, NULL, 0, "Show the daemon, the settings and the counts" },
	{ "list-events", OPCONTROL_LIST_EVENTS, NULL, 0, "Run ophelp" },
	{ NULL, 0, NULL, 0, "Settings, which are stored, and read when the daemon starts:", 2 },
	{ "event", 'e', "SPEC", 0, "NAME:COUNT[:MASK[:KERNEL[:USER]]], TIMER or default" },
	{ "callgraph", 'c', "N", 0, "How many callers `opreport -c` counts; 0 for all" },
	{ "separate", 'p', "LIST", 0, "none, lib, kernel, thread, cpu or all" },
	{ "image", 'i', "LIST", 0, "Show only these binaries, or all" },
	{ "no-vmlinux", NO_VMLINUX, NULL, 0, "Pool the kernel's samples" },
	{ "vmlinux", VMLINUX, "FILE", 0, "Show the kernel's samples by function" },
	{ "session-dir", SESSION_DIR, "DIR", 0, "Where the samples go (" OP_SYSTEM_DIR ")" },
	{ "cgroup", CGROUP, "DIR", 0, "Cover only this cgroup; none for the machine" },
	{ "verbose", 'V', "LIST", OPTION_ARG_OPTIONAL, "With a start: log each slice too" },
	{ "buffer-size", BUFFER_SIZE, "N", OPTION_HIDDEN },
	{ "buffer-watershed", BUFFER_WATERSHED, "N", OPTION_HIDDEN },
	{ "cpu-buffer-size", CPU_BUFFER_SIZE, "N", OPTION_HIDDEN },
	{ "s390hwsampbufsize", OBSOLETE_NUMBER, "N", OPTION_HIDDEN },
	{ "kernel-range", KERNEL_RANGE, "START,END", OPTION_HIDDEN },
	{ "xen", XEN, "FILE", OPTION_HIDDEN },
	{ "active-domains", ACTIVE_DOMAINS, "LIST", OPTION_HIDDEN },
	{ 0 },
};

struct opcontrol_parser {
	struct opcontrol_options *options;
	const char *action, *setting; // the names of the first of each, apart from --session-dir
	bool says_setup;
	size_t events;
};

static const char *name_of(int key)
{
	const struct argp_option *option = table;
	while (option->key != key)
		option++;
	return option->name;
}

static __attribute__((noreturn)) void refuse_combination(const char *name)
{
	tool_fail("Option \"--%s\" not valid with other options.", name);
}

static void add_event(struct opcontrol_parser *parse, const char *text)
{
	struct settings_file *changes = &parse->options->changes;
	struct op_spec spec;
	options_fail_on(op_spec_parse(text, OP_WITH_COUNT, &spec));
	if (parse->events == OP_MOST_EVENTS)
		options_fail("there can be at most %d events", OP_MOST_EVENTS);
	AUTO_FREE char *name = xasprintf(OP_KEY_EVENT "%zu", parse->events++);
	AUTO_FREE char *whole = op_spec_format(&spec);
	bool has_rate = spec.event->kind == OP_EVENT_TIMER && spec.count;
	settings_set(changes, name, has_rate ? text : whole);
	settings_set_number(changes, OP_KEY_EVENT_COUNT, parse->events);
}

static void set_separation(struct settings_file *changes, char *list)
{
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
	for (const char *word; (word = strsep(&list, ","));)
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

static void set_vmlinux(struct settings_file *changes, const char *text)
{
	set_path(changes, OP_KEY_VMLINUX, "--vmlinux", text);
	if (access(settings_get(changes, OP_KEY_VMLINUX), F_OK) < 0)
		tool_fail("The specified vmlinux file \"%s\" doesn't exist.", text);
}

static void check_verbosity(char *list)
{
	static const char *const kinds[] = { "all",    "sfile", "arcs", "samples",
					     "module", "misc",	"ext" };
	for (const char *word; (word = strsep(&list, ","));)
		OPTIONS_CHOOSE("--verbose", word, kinds);
}

static void set_images(struct settings_file *changes, char *list)
{
	AUTO_BUFFER struct buffer paths = { 0 };
	for (const char *word;
	     !string_equal(list ?: "all", "all") && (word = strsep(&list, ","));) {
		AUTO_FREE char *path =
			strchr("*?", *word) && *word ? xstrdup(word) : absolute("--image", word);
		buffer_printf(&paths, "%s%s", paths.size ? "," : "", path);
	}
	settings_set(changes, OP_KEY_IMAGES, buffer_text(&paths));
}

static void set_obsolete(struct settings_file *changes, int key, const char *arg)
{
	static const char *const keys[] = { OP_BUFFER_SIZE, OP_BUFFER_WATERSHED,
					    OP_CPU_BUFFER_SIZE };
	AUTO_FREE char *option = xasprintf("--%s", name_of(key));
	uint64_t number = key <= OBSOLETE_NUMBER ? options_number(option, arg, 0, UINT32_MAX) : 0;
	if (key < OBSOLETE_NUMBER)
		settings_set_number(changes, keys[key - BUFFER_SIZE], number);
	tool_ignore(option);
}

static bool parse_setting(struct opcontrol_parser *parse, int key, char *arg)
{
	struct settings_file *changes = &parse->options->changes;
	if (key == 'e')
		add_event(parse, arg);
	else if (key == 'c')
		settings_set_number(changes, OP_KEY_CALLGRAPH,
				    options_number("--callgraph", arg, 0, DEEPEST_CALLGRAPH));
	else if (key == 'p')
		set_separation(changes, arg);
	else if (key == 'i')
		set_images(changes, arg);
	else if (key == NO_VMLINUX || (key == VMLINUX && string_equal(arg, "none")))
		settings_set(changes, OP_KEY_VMLINUX, "none");
	else if (key == VMLINUX)
		set_vmlinux(changes, arg);
	else if (key == CGROUP && string_equal(arg, "none"))
		settings_set(changes, OP_CGROUP, "");
	else if (key == CGROUP)
		set_path(changes, OP_CGROUP, "--cgroup", scope_find_cgroup(arg));
	else if (key >= BUFFER_SIZE && key <= ACTIVE_DOMAINS)
		set_obsolete(changes, key, arg);
	else
		return false;
	return true;
}

static void check_combination(const struct opcontrol_parser *parse)
{
	enum opcontrol_action action = parse->options->action;
	bool starts = action == OPCONTROL_START || action == OPCONTROL_START_DAEMON;
	if (parse->action && !starts && (parse->setting || parse->says_setup))
		refuse_combination(parse->action);
	if (parse->options->is_verbose && !starts)
		tool_fail("Option \"--verbose\" may only be used with --start or --start-daemon.");
	if (!parse->action && !parse->setting && !parse->options->changes.count)
		tool_fail("No options specified for --setup.");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct opcontrol_parser *parse = state->input;
	struct opcontrol_options *options = parse->options;
	switch (key) {
	case OPCONTROL_SAVE:
		options_fail_on(session_check_name(options->session = arg));
		__attribute__((fallthrough));
	case OPCONTROL_INIT ... OPCONTROL_RESET:
	case OPCONTROL_DEINIT ... OPCONTROL_STATUS:
	case OPCONTROL_START:
	case OPCONTROL_DUMP:
	case OPCONTROL_STOP:
	case OPCONTROL_SHUTDOWN:
	case OPCONTROL_LIST_EVENTS:
		if (parse->action)
			refuse_combination(name_of(key));
		parse->action = name_of(key);
		options->action = key;
		return 0;
	case SETUP:
		parse->says_setup = true;
		return 0;
	case 'V':
		check_verbosity(arg);
		options->is_verbose = true;
		return 0;
	case SESSION_DIR:
		set_path(&options->changes, OP_SESSION_DIR, "--session-dir", arg);
		return 0;
	case ARGP_KEY_END:
		check_combination(parse);
		return 0;
	default:
		if (!parse_setting(parse, key, arg))
			return ARGP_ERR_UNKNOWN;
		parse->setting = parse->setting ?: name_of(key);
		return 0;
	}
}

static const struct argp argp = {
	.options = table,
	.parser = parse_option,
	.doc = "Profile the whole machine in the background.\v"
	       "Samples add up until --reset or --save. Note that -h shuts down.\n\n"
	       "Example:\n"
	       "  opcontrol --start --no-vmlinux\n"
	       "  opcontrol --shutdown\n"
	       "  opreport -l",
};

// The option that `word` names in full. Letters cannot be bundled, so that a mistyped -dt does not
// stop a recording.
static const struct argp_option *find_option(const char *word)
{
	size_t length = strcspn(word, "=");
	for (const struct argp_option *option = table; option->key || option->doc; option++) {
		if (option->name && starts_with(word, "--") && strlen(option->name) == length - 2 &&
		    starts_with(word + 2, option->name))
			return option;
		if (word[0] == '-' && word[1] && word[1] == option->key &&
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
		const struct argp_option *option = find_option(word);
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
		argp_help(&argp, stderr, ARGP_HELP_STD_HELP, (char[]){ "opcontrol" });
		exit(EXIT_SUCCESS);
	}
	tool_refuse_pasted(&argp, argc, argv);
	refuse_unknown(argc, argv);
	tool_parse(&argp, argc, argv, &(struct opcontrol_parser){ options });
}
