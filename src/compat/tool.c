#include "compat/tool.h"

#include <stdio.h>

#include "base/escape.h"
#include "base/file.h"

static const struct tool *running;
static struct options_dialect dialect = { .usage_status = EXIT_FAILURE };

// Old scripts may pass it anything, so it looks only for a request for help.
static int command_obsolete(int argc, char **argv)
{
	static const struct option_set option_set = {
		.doc = "Do nothing, so that old scripts keep working. sonde's samples open on any "
		       "machine as they are, and already hold the names of JIT code.\v"
		       "Example:\n"
		       "  opreport --session-dir copied/oprofile_data  # nothing to convert first",
	};
	if (argc == 2 && string_equal(argv[1], "--help"))
		tool_parse(&option_set, argc, argv, NULL);
	tool_say("%s: warning: nothing to do, since sonde's samples open anywhere as they are",
		 running->name);
	return EXIT_SUCCESS;
}

const struct tool tools[] = {
	{ "opcontrol", command_opcontrol, "Start, stop and save a profile of the machine" },
	{ "oprof_start", command_oprof_start, "Start, stop and save a profile from a control panel",
	  true },
	{ "operf", command_operf, "Profile a command, a process or the machine", true, true },
	{ "ocount", command_ocount, "Count events", true, true },
	{ "opreport", command_opreport, "Show samples by image, symbol, address or caller" },
	{ "opannotate", command_opannotate, "Show samples beside source or assembly" },
	{ "opgprof", command_opgprof, "Write a gmon.out for gprof" },
	{ "oparchive", command_oparchive, "Copy sessions with their binaries" },
	{ "ophelp", command_ophelp, "List the events" },
	{ "opimport", command_obsolete, "Obsolete: samples need no converting" },
	{ "opjitconv", command_obsolete, "Obsolete: JIT code needs no converting" },
	{ 0 },
};

const struct tool *tool_find(const char *name)
{
	for (const struct tool *tool = tools; tool->name; tool++) {
		if (string_equal(tool->name, name))
			return tool;
	}
	return NULL;
}

int tool_run(const struct tool *tool, int argc, char **argv)
{
	static char prefix[32];
	snprintf(prefix, sizeof(prefix), "%s error: ", tool->name);
	cli_set_prefix(prefix);
	running = tool;
	dialect.program = tool->name;
	options_set_dialect(&dialect);
	return tool->run(argc, argv);
}

void tool_say(const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, text);
	buffer_putc(&line, '\n');
	file_write_all(STDERR_FILENO, line.data, line.size);
}

void tool_ignore(struct option_call *call)
{
	tool_say("%s: warning: %s is obsolete, and is ignored", running->name, call->option);
}

// Describes a typographic character that a web page or word processor put into `word`, or is NULL.
static const char *mangling(const char *word)
{
	static const char *const dashes[] = { "\u2010", "\u2011", "\u2012",
					      "\u2013", "\u2014", "\u2212" };
	static const char *const quotes[] = { "\u2018", "\u2019", "\u201c", "\u201d", "\u201e" };
	size_t name_length = word[0] == '-' ? strcspn(word, "=") : 0;
	array_for_each(dash, dashes) {
		if (starts_with(word, *dash) || memmem(word, name_length, *dash, strlen(*dash)))
			return "a typographic dash, such as an en dash; retype it with - or --";
	}
	array_for_each(quote, quotes) {
		if (strstr(word, *quote))
			return "curly quotes, which the shell does not remove; retype them as \" or '";
	}
	return strstr(word, "\u00a0") ? "a no-break space; retype it as a plain one" : NULL;
}

void tool_refuse_pasted(const struct option_set *set, int argc, char **argv)
{
	for (int i = 1; i < argc && !string_equal(argv[i], "--"); i++) {
		const char *word = argv[i], *fault = mangling(word);
		const char *value = word[0] == '-' ? strchrnul(word, '=') : word;
		if (fault && access(value + (*value == '='), F_OK) < 0)
			options_fail("%s, perhaps pasted from a web page, has %s", word, fault);
		if (running->takes_command && word[0] != '-' &&
		    !options_awaits_value(set, argv[i - 1]))
			return;
	}
}

static void show_help(struct option_call *call)
{
	options_show_help(call->state, call->row->tag);
}

static void show_version(struct option_call *call UNUSED)
{
	printf("%s: oprofile 1.4.0 compiled on sonde " SONDE_VERSION "\n", running->name);
	exit(EXIT_SUCCESS);
}

void tool_parse(const struct option_set *set, int argc, char **argv, void *input)
{
	static struct option_row rows[] = {
		{ "help", '?', NULL, "Show this help", show_help, ARGP_HELP_STD_HELP, .group = -1 },
		{ "usage", 0, NULL, "Show only the options' names", show_help, ARGP_HELP_USAGE },
		{ "version", 'v', NULL, "Show the version", show_version },
	};
	static const struct option_set common = { OPT_ROWS(rows) };
	dialect.common = &common;
	if (running->has_short_help) {
		rows[0].letter = 'h';
		rows[1].letter = 'u';
	}
	tool_refuse_pasted(set, argc, argv);
	options_parse(set, argc, argv, input);
}
