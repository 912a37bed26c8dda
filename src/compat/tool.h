// OProfile's commands, and the conventions that they share. Each is a link to sonde, and a command
// of sonde's too. Bad usage has exit status 1, and messages start with "TOOL error: ".
#pragma once

#include "cli/cli.h"
#include "cli/options/options.h"

struct tool {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
	bool has_short_help; // -h is help, and -u usage; otherwise help is -?
	bool takes_command; // its first operand ends its options
};

// The last has no name.
extern const struct tool tools[];

const struct tool *tool_find(const char *name);
int tool_run(const struct tool *tool, int argc, char **argv);

// As options_parse(). It adds help, --usage and -v, and refuses words that a web page has mangled.
void tool_parse(const struct option_set *set, int argc, char **argv, void *input);

// Only refuses mangled words. It accepts one that is the name of an existing file.
void tool_refuse_pasted(const struct option_set *set, int argc, char **argv);

// Prints one line on stderr, escaped, with nothing before it.
PRINTF(1) void tool_say(const char *format, ...);
// The same, and exits with status 1.
#define tool_fail(...) (tool_say(__VA_ARGS__), exit(EXIT_FAILURE))
// The handler of an obsolete option: it warns that the option does nothing.
void tool_ignore(struct option_call *call);

int command_opcontrol(int argc, char **argv);
int command_oprof_start(int argc, char **argv);
int command_operf(int argc, char **argv);
int command_ocount(int argc, char **argv);
int command_ophelp(int argc, char **argv);
int command_opreport(int argc, char **argv);
int command_opannotate(int argc, char **argv);
int command_opgprof(int argc, char **argv);
int command_oparchive(int argc, char **argv);
