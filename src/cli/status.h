// A live line at the foot of the terminal on standard error. The rows above it scroll as usual, so
// the target's output is not mixed with it. It keeps out of the way of full-screen programs, and of
// the shell while sonde is in the background. A zeroed status is hidden.
#pragma once

#include "base/util.h"

struct status {
	bool shown;
	unsigned rows; // of the terminal, when it was shown; 0 if that does not know its size
};

// Does nothing unless standard error is a suitable terminal. The text is ASCII.
PRINTF(2) void status_show(struct status *status, const char *format, ...);
void status_hide(struct status *status);

// Whether `fd` is a terminal that some program reads key by key, as editors and prompts do.
bool terminal_is_taken(int fd);
