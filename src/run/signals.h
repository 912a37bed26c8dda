// Signals to sonde, read from a descriptor so that none interrupts a write.
#pragma once

#include "base/error.h"

struct signals {
	int fd; // owned; readable when signals_read() has something to do
	int quit; // the first signal that asked sonde to end, or 0
	unsigned quits; // the number of such signals
	bool quit_ends_only_measuring; // as SIGUSR1 does; the command runs on
	bool target_got_quit; // the same signal reached it too
	bool quit_was_typed; // it came from a key, such as Ctrl-C
	bool suspend; // Ctrl-Z was pressed: the caller tidies up, and calls signals_suspend()
};

enum signal_set {
	// Every fatal signal but those of a crash, and those of job control. A signal that sonde
	// inherited as ignored stays ignored. SIGCHLD only makes `fd` readable.
	SIGNALS_OF_COMMAND,
	SIGNALS_OF_FOREGROUND_DAEMON, // SIGINT, SIGTERM and SIGHUP
	SIGNALS_OF_DAEMON, // SIGINT and SIGTERM; with no terminal to hang up, SIGHUP is ignored
};

// Blocks the signals. Call it after forking the target, which must keep the mask that sonde
// inherited, and before starting any thread.
MUST_USE struct error *signals_init(struct signals *signals, enum signal_set which);
void signals_deinit(struct signals *signals);

// Never blocks.
void signals_read(struct signals *signals);
void signals_clear_quit(struct signals *signals);
// Stops the process as Ctrl-Z would, and returns once it is continued.
void signals_suspend(struct signals *signals);
