// A run is one measurement from start to end. It launches a command or attaches to tasks, drives an
// engine until those end or the user stops it, completes the capture, and waits for the command.
// It prints nothing itself. A process has one run, on its main thread.
#pragma once

#include "run/coverage.h"
#include "run/loop.h"
#include "run/mode.h"

struct run {
	// The caller sets these. Either `command` or the scope names something to measure.
	struct run_mode *mode;
	char **command;
	struct scope scope;
	const char *output; // where the capture goes; NULL for nowhere
	const char *output_remedy; // for failures to write it, if its option is not -o
	uint64_t duration_ns; // 0 for no limit
	bool quiet; // notes and progress are not reported
	bool shows_progress;

	// For the hooks.
	struct recording recording;
	struct run_loop loop; // a hook sets its `is_done` to end the measuring
	struct launch launch;
	const struct run_reporter *reporter;

	// The rest is private.
	const struct run_hooks *hooks;
	struct coverage coverage;
	size_t notes_reported;
	const char *command_note; // the note that names only the command, if any
	bool is_interactive; // the command had the terminal in raw mode at a Ctrl-C
	// By the recorder's clock. Each is 0 until it is known.
	uint64_t end_ns, progress_due_ns, quit_ns, stragglers_due_ns;
};

// What a command adds to a run, in the order of the calls. Each may be NULL.
struct run_hooks {
	// In place of run_start_engine(), which it must call. The command has yet to exec.
	struct error *(*start)(struct run *run);
	// Once the command has reached its exec, just before the capture gets its name. It may
	// change the file's path, within one file system.
	struct error *(*started)(struct run *run);
	// Sees the records as they are written. Its context is the run.
	capture_observer *observe;
	// After each step of the loop.
	struct error *(*tick)(struct run *run);
	// Before and after the stop that Ctrl-Z brings.
	void (*suspending)(struct run *run), (*resumed)(struct run *run);
	// After the engine's last events and their names, before the capture ends.
	struct error *(*finish)(struct run *run);
	// Once the capture is complete.
	void (*summarize)(struct run *run);
	// In place of `summarize`, after an error has been reported. The command may run on for
	// long.
	void (*failed)(struct run *run);
	// Before the recorder is freed. It is called even if `start` was not.
	void (*release)(struct run *run);
};

// How a run talks to the user. The last two may be NULL in a quiet run.
struct run_reporter {
	PRINTF(1) void (*say)(const char *format, ...);
	void (*warn)(const struct error *err);
	void (*show_progress)(const struct recording *recording); // NULL removes it
	void (*awaiting_downloads)(uint64_t limit_ns); // of debug information, at the end
};

struct run_outcome {
	// As a shell would give it. If a signal made sonde leave first, 128 plus that signal.
	// Without a command, 0.
	int command_status;
	bool has_failed; // sonde itself failed, and has reported why
};

// Does the whole run, and frees the scope.
struct run_outcome run_execute(struct run *run, const struct run_hooks *hooks,
			       const struct run_reporter *reporter);

// For the `start` hook.
static inline MUST_USE struct error *run_start_engine(struct run *run)
{
	return run_mode_start(run->mode, &run->recording);
}
