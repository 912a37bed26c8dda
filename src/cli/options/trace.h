// The command line of `sonde trace`, which takes perf trace's flags.
#pragma once

#include "record/syscalls/call_filter.h"
#include "target/scope.h"
#include "view/trace/trace.h"

enum trace_engine {
	TRACE_ENGINE_AUTO,
	TRACE_ENGINE_BPF,
	TRACE_ENGINE_PTRACE,
};

// Its strings are the command line's.
struct trace_options {
	// Either `input`, or a command or a scope or both.
	const char *input;
	char **command;
	struct scope scope;

	enum trace_engine engine;
	bool uses_seccomp;
	const char *needs_bpf; // an option that ptrace cannot serve, or NULL
	VECTOR(const char *) events;
	size_t string_size;
	bool stacks, kernel_stacks;
	struct call_filter filter;
	VECTOR(char *) whole_paths; // owned; those of the filter that were made from --path

	const char *output; // NULL for the default
	const char *save; // NULL for none
	struct trace_style style; // but for its screen
};

// It exits on bad usage.
void trace_options_init(struct trace_options *options, int argc, char **argv);
// The scope is left to whoever runs it.
void trace_options_deinit(struct trace_options *options);
