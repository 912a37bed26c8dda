// The full logs, and the thread of sonde that gives them to the sink. All calls are made under the
// sink's lock, and those that wait let go of it meanwhile. Private to this engine.
#pragma once

#include "exact/run_sink.h"

struct full_buffer {
	struct run_stream *stream;
	const uint32_t *words; // borrowed until it is delivered
	size_t count;
};

struct backlog {
	struct run_sink *sink;
	_Atomic uint64_t *delivered; // borrowed; it counts the logs that the sink has had
	VECTOR(struct full_buffer) buffers; // the first stays here until the sink has had it
	pthread_cond_t changed;
	pthread_t thread;
	bool has_thread, is_closing;
};

void backlog_init(struct backlog *backlog, struct run_sink *sink, _Atomic uint64_t *delivered);
// It has to be empty.
void backlog_deinit(struct backlog *backlog);

void backlog_add(struct backlog *backlog, struct full_buffer full);
// Waits until it has no more than `most` logs. With none, the sink is not in use.
void backlog_await(struct backlog *backlog, size_t most);
