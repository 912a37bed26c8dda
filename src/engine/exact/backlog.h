// The full logs, and the thread that gives them to the sink. All calls are made under the sink's
// lock, and those that wait let go of it meanwhile. Private to this engine.
#pragma once

#include "engine/exact/region.h"
#include "record/run_sink.h"

struct full_log {
	struct run_stream *stream;
	struct region *region; // to which the log goes back
	struct log log;
	int64_t cursor;
};

struct backlog {
	struct run_sink *sink;
	VECTOR(struct full_log) logs; // the first stays here until the sink has had it
	pthread_cond_t changed;
	pthread_t thread;
	bool has_thread, is_closing;
};

void backlog_init(struct backlog *backlog, struct run_sink *sink);
// It has to be empty.
void backlog_deinit(struct backlog *backlog);

// Waits while there are too many.
void backlog_add(struct backlog *backlog, struct full_log full);
// Waits until the sink has had a log. False if there is none.
bool backlog_await_one(struct backlog *backlog);
