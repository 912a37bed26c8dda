// Passes the tracer process's reports on to the recorder and the sink; tracer/reporter.h is the
// sending end. All calls are made under the sink's lock.
#pragma once

#include "engine/exact/channel.h"
#include "engine/exact/collect/backlog.h"
#include "record/tasks/ptrace_watch.h"

DEFINE_MAP(collected_space_map, struct collected_space *)
DEFINE_MAP(stream_map, struct run_stream *)

struct collector {
	struct exact_channel *channel; // borrowed
	struct watch watch; // without a tracer
	struct backlog backlog;
	struct collected_space_map spaces; // by id, like the streams
	struct stream_map streams;
	VECTOR(uint32_t) words;
	bool has_refused;
};

// Borrows all its arguments.
void collector_init(struct collector *collector, struct exact_channel *channel,
		    const struct scope *scope, struct recorder *recorder, struct run_sink *sink,
		    _Atomic uint64_t *buffers_delivered);
void collector_deinit(struct collector *collector);

// Handles a report on a task, an address space or a stream, and replies if the tracer waits.
void collector_take(struct collector *collector, struct channel_message *report);
// Has the sink write what would be lost if sonde were killed now. Returns the time that took.
uint64_t collector_checkpoint(struct collector *collector);
// Closes whatever the tracer process has left open.
void collector_finish(struct collector *collector);
