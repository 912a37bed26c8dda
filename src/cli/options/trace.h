// The command line of `sonde trace`, which takes perf trace's flags.
#pragma once

#include "profile/filter.h"
#include "run/modes/tracing.h"
#include "view/trace/trace.h"

// Its strings are the command line's.
struct trace_options {
	// Either `input`, or a command or a scope or both.
	const char *input;
	char **command;
	struct scope scope;

	struct tracing_mode tracing; // but for its selection, which is made from the next two
	struct words events;
	size_t string_size;
	bool stacks;
	VECTOR(char *) whole_paths; // owned; those of the filter that were made from --path

	const char *output; // NULL for the default
	const char *save; // NULL for none
	struct trace_style style; // but for its screen

	// These matter only while parsing.
	bool summary_only, with_summary;
	const char *live_option; // the name of an option that does not apply to a saved trace
};

// It exits on bad usage.
void trace_options_init(struct trace_options *options, int argc, char **argv);
// It does not free the scope, which the run takes over.
void trace_options_deinit(struct trace_options *options);
