// Picks the command, by the first argument or by the name of the link that ran sonde.
#include <fcntl.h>
#include <stdio.h>

#include "base/nearest.h"
#include "base/resource_limits.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "compat/tool.h"
#include "image/demangle.h"

static const struct cli_command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", command_record, "Run a command and sample its call stacks" },
	{ "top", command_top, "Watch the hot functions live, or browse a capture" },
	{ "trace", command_trace, "Show each system call, and the code that made it" },
	{ "stat", command_stat, "Run a command and count its events" },
	{ "calls", command_calls, "Count every instruction and call, exactly" },
	{ "branches", command_branches, "Record every taken branch, in order" },
	{ "control", command_control, "Switch a running calls or branches on or off" },
	{ "daemon", command_daemon, "Profile the machine or a cgroup in the background" },
	{ "import", command_import, "Turn a perf.data into a capture" },
	{ "report", command_report, "Show where the time went" },
	{ "view", command_view, "Explore a capture in a browser" },
	{ "annotate", command_annotate, "Show the hot lines and instructions of a function" },
	{ "diff", command_diff, "Show what changed between two captures" },
	{ "info", command_info, "Say what a capture measured and what it missed" },
	{ "export", command_export, "Convert a capture for another tool, such as a flame graph" },
	{ "sql", command_sql, "Query a capture with SQL" },
	{ "archive", command_archive, "Pack a capture with its binaries and sources" },
	{ "events", command_events, "List the events, and try which work here" },
	{ "doctor", command_doctor, "Say what works on this machine, and how to fix the rest" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: sonde COMMAND [OPTION...]\n"
	      "Find where a program's time goes, with whole call stacks.\n\n",
	      out);
	array_for_each(command, commands)
		fprintf(out, "  %-8s %s\n", command->name, command->summary);
	fputs("\nOProfile's commands, which are also links to sonde:\n", out);
	for (const struct tool *tool = tools; tool->name; tool++)
		fprintf(out, "  %-11s %s\n", tool->name, tool->summary);
	fputs("\nEach command has --help. `sonde --version` gives the version.\n\n"
	      "Example:\n"
	      "  sonde record -- xz -k big.tar\n"
	      "  sonde report\n",
	      out);
}

static int run(const char *name, int argc, char **argv)
{
	const struct tool *tool = tool_find(name);
	if (tool)
		return tool_run(tool, argc, argv);
	struct nearest nearest = { .word = name };
	array_for_each(command, commands) {
		if (string_equal(command->name, name))
			return command->run(argc, argv);
		nearest_offer(&nearest, command->name);
	}
	if (nearest.match)
		options_fail("unknown command %s (did you mean %s?)", name, nearest.match);
	options_fail("unknown %s %s", name[0] == '-' ? "option" : "command", name);
}

// If sonde was started without stderr, say, a capture could get descriptor 2, and our messages
// would go into it. The placeholders close on exec, so the target starts as it would without sonde.
static void hold_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return;
	}
}

int main(int argc, char **argv)
{
	hold_standard_descriptors();
	limit_reserve_stack();
	capture_convert_with(reading_convert);
	capture_writer_demangle_with(demangle);
	const struct tool *tool = argc ? tool_find(base_name(argv[0])) : NULL;
	if (tool)
		return tool_run(tool, argc, argv);
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	const char *first = argv[1];
	if (string_equal(first, "help") && argc > 2) {
		char help[] = "--help";
		return run(argv[2], 2, (char *[]){ argv[2], help, NULL });
	}
	if (string_equal(first, "help") || string_equal(first, "--help") ||
	    string_equal(first, "-h")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (string_equal(first, "--version")) {
		puts("sonde " SONDE_VERSION);
		return EXIT_SUCCESS;
	}
	return run(first, argc - 1, argv + 1);
}
