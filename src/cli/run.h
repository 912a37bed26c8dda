// What the commands that measure share: they launch a command or attach to tasks, drive an engine
// until those end or the user has had enough, and complete the capture.
#pragma once

#include "capture/output.h"
#include "cli/coverage.h"
#include "cli/signals.h"
#include "cli/status.h"
#include "record/engine.h"
#include "record/recorder.h"

struct run {
	// The command sets these. Either `command` or the scope names something to measure.
	char **command;
	struct scope scope;
	const char *output; // where the capture goes; NULL for nowhere
	const char *output_remedy; // for failures to write it, if its option is not -o
	uint64_t duration_ns; // 0 for no limit
	bool quiet, shows_status;
	bool only_counts; // its engine tells the recorder nothing of tasks
	bool is_done; // a hook sets it to end the measuring

	// For the hooks.
	struct capture_output file;
	struct capture_writer *writer;
	const struct capture *mirror; // the writer's; NULL without an `observe` hook
	struct recorder *recorder;
	struct engine *engine;

	// The rest is private.
	const struct run_ops *ops;
	struct launch launch;
	struct signals signals;
	struct status status;
	struct coverage coverage;
	size_t notes_said;
	const char *command_note; // the note that names only the command, if any
	bool is_interactive;
};

// All but `start` may be NULL.
struct run_ops {
	// Calls run_begin_capture(), and sets `engine`. The command has yet to exec.
	struct error *(*start)(struct run *run);
	// Once the command has reached its exec, just before the capture gets its name. It may
	// change `file.path`, within one file system.
	struct error *(*started)(struct run *run);
	// Sees the records as they are written. Its context is the run.
	capture_observer *observe;
	// After each pump. It may replace the engine, and leaves none if that fails.
	struct error *(*tick)(struct run *run);
	// Around the stop that Ctrl-Z brings.
	void (*suspending)(struct run *run), (*resumed)(struct run *run);
	// Once the engine has stopped, even if for an error.
	void (*stopped)(struct run *run);
	// After the engine's last events and their names, before the capture ends.
	struct error *(*finish)(struct run *run);
	// In place of the next, after an error has been printed. The command may run on for long.
	void (*failed)(struct run *run);
	// After it has ended.
	void (*summarize)(struct run *run);
	// Frees what refers to the recorder, once the engine is gone. It comes even if `start` did
	// not.
	void (*release)(struct run *run);
};

// Creates `writer` and `recorder`. Call it again to start afresh for another engine.
void run_begin_capture(struct run *run, const char *engine_name);

// Does it all, frees the scope, and returns the exit status.
int run_main(struct run *run, const struct run_ops *ops);
