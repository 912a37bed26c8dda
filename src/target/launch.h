// Starts the command to be measured. Its process is forked first, while sonde's signals, limits and
// descriptors are still those that it inherited, and waits while an engine attaches to it.
#pragma once

#include <sys/resource.h>

#include "base/error.h"

struct launch {
	pid_t pid;
	const char *program; // borrowed
	int channel; // owned; to the waiting process, until it is released

	// Valid once `ended`.
	bool ended;
	int exit_status; // as a shell gives it: 128+N for signal N, 126 or 127 if it could not be
			 // run
	uint64_t user_ns, system_ns; // with those of the children that it waited for
};

// `spare_stdout` sends the command's standard output to standard error instead.
MUST_USE struct error *launch_init(struct launch *launch, char *const argv[], bool spare_stdout);
// Lets the process exec, and waits to hear whether it could. If not, it has ended.
MUST_USE struct error *launch_release(struct launch *launch);
// Whether the command has ended. It never blocks.
bool launch_poll(struct launch *launch);
// Blocks until it has.
void launch_wait(struct launch *launch);
// A process that was never released exits. One that was is left alone.
void launch_deinit(struct launch *launch);
