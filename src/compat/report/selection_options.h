// The options and operands that OProfile's report tools share.
#pragma once

#include "cli/options/options.h"
#include "compat/report/specification.h"

enum merge_axis {
	MERGE_CPU = 1 << 0,
	MERGE_TID = 1 << 1,
	MERGE_TGID = 1 << 2,
	MERGE_LIB = 1 << 3,
	MERGE_UNIT_MASK = 1 << 4,
};

enum demangling {
	DEMANGLE_NORMAL,
	DEMANGLE_NONE,
	DEMANGLE_SMART,
};

// Start it zeroed.
struct selection_options {
	// From selection_option_set.
	struct words words; // the operands
	struct specifications specifications; // the parsed operands
	bool allows_difference; // for the tool to set; else two specifications are bad usage
	char *session_dir; // NULL if it was not given
	struct term binary_dirs; // -p and -R

	// From selection_symbols_option_set. A tool without that parser may set these by options of
	// its own.
	struct term included, excluded; // symbols
	double threshold; // a percentage, for the tool to apply
	bool excludes_dependent;
	unsigned merge; // enum merge_axis, for the tool to apply
	struct term merge_names; // as typed
	enum demangling demangling;

	bool keeps_all_symbols; // for a tool that applies -i and -e by selection_wants()
};

// Children for a tool's parser, each with a selection_options as its input. The first takes the
// operands, --session-dir, -p, -R and -V, and the second -i, -e, -t, -x, -m and -D.
extern const struct option_set selection_option_set, selection_symbols_option_set;

void selection_options_deinit(struct selection_options *options);
