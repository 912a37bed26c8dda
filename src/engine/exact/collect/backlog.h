// The queue of full trace buffers, and the thread of sonde that delivers them to the sink. All
// calls are made under the sink's lock, and those that wait release it meanwhile.
#pragma once

#include "exact/run_sink.h"

struct full_buffer {
	struct run_stream *stream;
	const uint32_t *words; // borrowed until it is delivered
	size_t count;
};

struct backlog {
	struct run_sink *sink;
	_Atomic uint64_t *delivered; // borrowed; counts the buffers that the sink has consumed
	VECTOR(struct full_buffer) buffers; // the first stays queued while the sink consumes it
	pthread_cond_t changed;
	pthread_t thread;
	bool has_thread, is_closing;
};

void backlog_init(struct backlog *backlog, struct run_sink *sink, _Atomic uint64_t *delivered);
// The backlog must be empty.
void backlog_deinit(struct backlog *backlog);

void backlog_add(struct backlog *backlog, struct full_buffer full);
// Waits until at most `most` buffers are queued. With none queued, the sink is idle.
void backlog_await(struct backlog *backlog, size_t most);
