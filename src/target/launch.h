// Starts the command to be measured. Its process is forked first, while sonde's signals, limits and
// descriptors are still those that it inherited, and waits while an engine attaches to it.
#pragma once

#include <linux/filter.h>

#include "base/error.h"

struct launch {
	pid_t pid;
	const char *program; // borrowed
	int channel; // owned; to the process, until it has reached its exec
	bool released;
	struct sock_fprog filter; // borrowed; if set, the process installs it with seccomp
	_Atomic bool reaped_elsewhere; // a tracer waits for the process, and tells us of its end

	_Atomic bool ended; // the rest is valid once this is set
	// As a shell gives it: 128+N for signal N, 126 or 127 if it could not be run.
	int exit_status;
	bool was_killed; // by a signal
	uint64_t user_ns, system_ns; // with those of the children that it waited for
};

// `spare_stdout` sends the command's standard output to standard error instead.
MUST_USE struct error *launch_init(struct launch *launch, char *const argv[], bool spare_stdout);
// Lets another process attach to it, where Yama allows that only to its ancestors. Call it once at
// most, before the release.
void launch_allow_tracer(struct launch *launch, pid_t tracer);
// Lets the process exec.
void launch_release(struct launch *launch);
// Finds out whether it could. It never blocks, since a traced process needs us to get that far:
// until the outcome is known, it returns NULL and launch_is_starting() holds.
MUST_USE struct error *launch_check(struct launch *launch);

static inline bool launch_is_starting(const struct launch *launch)
{
	return launch->channel >= 0;
}

// Whether the command has ended. It never blocks.
bool launch_poll(struct launch *launch);
// For whoever has reaped it. `status` is as wait(2) gives it.
void launch_set_ended(struct launch *launch, int status);
// A process that was never released exits, and `ended` is set. One that was is left alone.
// It may be called again.
void launch_deinit(struct launch *launch);
