// The recording behind a live screen, and what the screen can ask of it: its samples, a reset,
// other events or another rate, and a copy in a file.
#pragma once

#include "profile/load/live.h"
#include "run/modes/sampling.h"
#include "run/run.h"
#include "top/output.h"
#include "top/screen.h"

struct top_live {
	// The caller sets these, the run's command and scope, and the source's `save_path`.
	struct run run; // first, so that its hooks lead back here
	struct sampling_mode sampling;
	struct terminal *terminal;
	bool has_default_target; // the user named no target, so it is the machine
	enum shown_frames frames;
	struct top_source source;

	// The rest is private.
	struct scope survivors; // after a restart, the tasks that the engine is attached to
	size_t first_event; // the id of the first event that the current engine samples
	struct browser *browser;
	struct top_screen *screen;
	struct top_output output;
	struct live live; // guarded by the writer's lock
	_Atomic bool has_ended;
	bool ended_command; // the user quit, and sonde sent the command SIGTERM
	uint64_t explain_ns; // when to say that sonde is waiting for the command; 0 for never
};

extern const struct top_source_ops top_live_source_ops;
