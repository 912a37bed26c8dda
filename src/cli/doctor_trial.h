// Runs one of sonde's own commands on a busy child, and looks at what it delivers. That a system
// call is allowed proves little: a sandbox may accept it and then report nothing.
#pragma once

#include "base/error.h"

struct command_trial {
	int (*command)(int argc, char **argv);
	// Its name and options, with which it writes a capture to standard output. -p PID is added.
	const char *words;
	const char *nothing; // the cause, if the capture stays empty
};

// NULL if the capture holds a sample, a system call or an instruction. The caller has one thread.
MUST_USE struct error *command_trial_run(const struct command_trial *trial);
