// Signals to a command that is measuring, taken as events so that none interrupts a write.
#pragma once

#include "base/error.h"

struct signals {
	int fd; // owned; readable when signals_read() has something to do
	int quit; // the first signal that asked us to end, or 0
	unsigned quits; // how many did
	bool quit_is_ours; // it ends only the measuring, as SIGUSR1 does; a command runs on
	bool quit_was_shared; // the target got it too
	bool quit_was_typed;
	bool suspend; // Ctrl-Z was pressed: the caller tidies up, and calls signals_suspend()
};

// Call it after forking the target, which keeps the mask that we inherited, and before starting any
// thread. A signal that we inherited as ignored stays so. SIGCHLD only makes `fd` readable.
MUST_USE struct error *signals_init(struct signals *signals);
void signals_deinit(struct signals *signals);

// Never blocks.
void signals_read(struct signals *signals);
void signals_forget_quit(struct signals *signals);
// Returns once we are continued.
void signals_suspend(struct signals *signals);
