// The recording behind a live screen, and what the screen can ask of it: its samples, a reset,
// other events or another rate, and a copy. Private to `sonde top`.
#pragma once

#include "cli/top_engine.h"
#include "cli/top_live.h"
#include "cli/top_output.h"
#include "cli/top_screen.h"
#include "profile/load/live.h"

struct session {
	struct run run; // first, so that its hooks lead back here
	struct top_source source;
	struct top_target *target;
	struct top_engine *engine; // the run's
	struct scope survivors; // what the current engine is attached to, unless it is the first
	size_t first_event; // the id of the first that it samples
	struct terminal *terminal;
	struct browser *browser;
	struct top_screen *screen;
	struct top_output output;
	struct live live; // its lock is the writer's
	_Atomic bool has_ended;
	bool ended_command;
	uint64_t explain_ns; // when to say that we are waiting for it; 0 for never
};

extern const struct top_source_ops session_source_ops;

MUST_USE struct error *session_begin(struct session *session);
