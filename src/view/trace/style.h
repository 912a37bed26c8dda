// The options that choose how a trace is shown.
#pragma once

#include "view/text/text.h"

struct trace_style {
	bool json;
	bool lines, summary;
	bool summary_errnos;
	bool absolute_time; // the monotonic clock, rather than the time since the trace began
	bool all_frames; // do not fold a runtime's own frames; see capture/folding.h
	size_t max_stack; // frames, inlined ones included
	struct screen screen;
};

#define TRACE_LOSS_REMEDY "select fewer calls with -e, or use --engine ptrace, which loses none"
