// Sends the requests of `sonde control` to a run; server.h is the other side. The errors include
// ESRCH if the run has ended, and EAGAIN if it is suspended.
#pragma once

#include "run/control/discovery.h"

struct control_status {
	pid_t target; // the first process that the user named, or else the run's first
	bool is_on;
	char *command; // owned; each word has a space before it
};

MUST_USE struct error *control_get_status(const struct control_choice *choice,
					  struct control_status *ret);
// `request` is on, off, zero, dump or kill. Gives the path of a dump, and otherwise an empty text.
// The caller frees it.
MUST_USE struct error *control_change(const struct control_choice *choice, const char *request,
				      char **ret_path);
