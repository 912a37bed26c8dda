// The recording behind a live screen, and what the screen can ask of it: its samples, a reset,
// other events or another rate, and a copy. Private to `sonde top`.
#pragma once

#include "cli/top_live.h"
#include "cli/top_output.h"
#include "cli/top_screen.h"
#include "profile/live.h"

struct session {
	struct run run; // first, so that its hooks lead back here
	struct top_source source;
	struct top_target *target;
	struct scope family; // the command's processes, once it has had to be attached to
	struct terminal *terminal;
	struct browser *browser;
	struct top_screen *screen;
	struct top_output output;
	struct live live; // its lock is the writer's
	struct error *failure; // that has left us without an engine
	_Atomic bool has_ended;
	bool ended_command;
	uint64_t explain_ns; // when to say that we are waiting for it; 0 for never
};

extern const struct top_source_ops session_source_ops;

// Starts to record, in place of what was recorded before.
MUST_USE struct error *session_begin(struct session *session, const struct scope *scope);
