// The loop that drives an engine, for every command that measures and for the daemon. Each step
// pumps the engine, reads sonde's signals, lets the recorder flush, and calls the owner back.
// Use it from the recording thread.
#pragma once

#include "run/recording.h"
#include "run/signals.h"

struct run_loop {
	const struct run_loop_ops *ops;
	void *owner; // the argument of the ops
	struct recording *recording; // borrowed, or NULL; the owner may change it at any time
	int idle_ms; // how long a step waits while there is no engine; -1 for no limit
	bool is_done; // the owner sets it to end run_loop_run()

	struct signals signals;
	int epoll_fd; // owned; -1 unless run_loop_watch() has added to the signals' descriptor
};

#define RUN_LOOP_INIT(loop_ops, loop_owner) \
	((struct run_loop){ loop_ops, loop_owner, .signals.fd = -1, .epoll_fd = -1 })

struct run_loop_ops {
	// After each step. `is_woken` is whether a signal came or a watched descriptor is readable.
	struct error *(*tick)(void *owner, bool is_woken);
	// Takes the error of a failed write to the capture. Returns it, or NULL to go on.
	struct error *(*write_failed)(void *owner, struct error *err);
	// Ctrl-Z was pressed. Needed only with SIGNALS_OF_COMMAND.
	void (*suspend)(void *owner);
};

// Takes over the signals, as signals_init() does, and raises the limit on open files.
MUST_USE struct error *run_loop_start(struct run_loop *loop, enum signal_set signals);
void run_loop_deinit(struct run_loop *loop);
// Makes a step end early whenever `fd` is readable. Call it once at most.
MUST_USE struct error *run_loop_watch(struct run_loop *loop, int fd);

// Steps and ticks until `is_done` is set, or one of the ops returns an error.
MUST_USE struct error *run_loop_run(struct run_loop *loop);

// For an owner that has to wait for something else meanwhile.

// One step, without the tick.
MUST_USE struct error *run_loop_step(struct run_loop *loop, bool *ret_is_woken);
// Only pumps and reads the signals, for before and after the recording. Returns whether woken.
bool run_loop_wait(struct run_loop *loop);
