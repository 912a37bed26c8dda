// Queues a trace's records, in order, until all earlier frames have names. A line of a trace is
// printed only once, so it must wait for its names, but the target need not. Use it from the
// recording thread.
#pragma once

#include "record/names/namer.h"

// Start it zeroed but for the first two members, which are borrowed.
struct trace_backlog {
	struct capture_writer *writer;
	struct namer *namer;
	struct backlog_record *first, *last;
	size_t size; // in bytes
};

// Drops the records that it holds.
void trace_backlog_deinit(struct trace_backlog *backlog);

// Writes a system call, a signal, an exit or a loss, now or later. It blocks only if the backlog is
// full, and then skips any downloads.
void trace_backlog_write(struct trace_backlog *backlog, const struct capture_record *record);
// Writes up to `max_records` of the records that are ready. Returns whether more are.
bool trace_backlog_drain(struct trace_backlog *backlog, size_t max_records);
