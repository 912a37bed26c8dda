// Starts the command to be measured. Its process is forked first, while sonde's signals, limits and
// descriptors are still those that it inherited, and waits while an engine attaches to it.
#pragma once

#include <linux/filter.h>

#include "base/error.h"

struct launch {
	pid_t pid;
	const char *program; // borrowed
	int channel; // socket to the child, open until the child has reached its exec
	bool released;
	struct sock_fprog filter; // borrowed; if set, the process installs it with seccomp
	_Atomic bool reaped_elsewhere; // a tracer reaps the child, and calls launch_set_ended()

	_Atomic bool ended; // the rest is valid once this is set
	// As a shell gives it: 128+N for signal N, 126 or 127 if it could not be run.
	int exit_status;
	bool was_killed; // by a signal
	uint64_t user_ns, system_ns; // including the children that the command waited for
};

// `spare_stdout` sends the command's standard output to standard error instead.
MUST_USE struct error *launch_init(struct launch *launch, char *const argv[], bool spare_stdout);
// Lets `tracer` attach to the child where Yama allows only ancestors to (PR_SET_PTRACER). Call it
// at most once, before launch_release().
void launch_allow_tracer(struct launch *launch, pid_t tracer);
// Lets the child exec.
void launch_release(struct launch *launch);
// Checks whether the exec succeeded. It never blocks, since a traced child cannot get that far
// unless we resume it. Until the outcome is known, it returns NULL and launch_is_starting() holds.
MUST_USE struct error *launch_check(struct launch *launch);

static inline bool launch_is_starting(const struct launch *launch)
{
	return launch->channel >= 0;
}

// Whether the command has ended. It never blocks.
bool launch_poll(struct launch *launch);
// To be called by whoever has reaped the command. `status` is as wait(2) gives it.
void launch_set_ended(struct launch *launch, int status);
// A child that was never released exits, and `ended` is set. A released child keeps running. It is
// safe to call this twice.
void launch_deinit(struct launch *launch);
