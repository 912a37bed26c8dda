// The command line of `sonde trace`, which takes perf trace's flags.
#pragma once

#include "run/modes/tracing.h"
#include "view/trace/trace.h"

// Its strings are the command line's.
struct trace_options {
	// Either `input`, or a command or a scope or both.
	const char *input;
	char **command;
	struct scope scope;

	struct tracing_mode tracing; // but for its selection, which is made from the next two
	VECTOR(const char *) events;
	size_t string_size;
	bool stacks;
	VECTOR(char *) whole_paths; // owned; those of the filter that were made from --path

	const char *output; // NULL for the default
	const char *save; // NULL for none
	struct trace_style style; // but for its screen
};

// It exits on bad usage.
void trace_options_init(struct trace_options *options, int argc, char **argv);
// It does not free the scope, which the run takes over.
void trace_options_deinit(struct trace_options *options);
