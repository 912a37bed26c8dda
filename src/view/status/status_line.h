// The progress of a recording, as a live line at the foot of the terminal on standard error. The
// rows above it scroll as usual, so the target's output is not mixed with it. It stays hidden while
// a full-screen program has the terminal, and while sonde is in the background.
#pragma once

#include "base/util.h"

// A zeroed line is hidden.
struct status_line {
	bool shown;
	unsigned rows; // of the terminal, when the line was shown; 0 if that was unknown
};

struct status_figures {
	uint64_t elapsed_ns, samples, truncated, lost, bytes;
};

// Does nothing unless standard error is a suitable terminal.
void status_line_show(struct status_line *status, struct status_figures figures);
void status_line_hide(struct status_line *status);
