// Holds a trace's records back, in order, until the frames that came before each have their names.
// A line of a trace is printed once, so it needs them; the target need not wait for them. Use it
// from the recording thread.
#pragma once

#include "record/names/namer.h"

// Start it zeroed but for the first two members, which are borrowed.
struct trace_backlog {
	struct capture_writer *writer;
	struct namer *namer;
	struct held_record *first, *last;
	size_t size; // in bytes
};

// Drops the records that it holds.
void trace_backlog_deinit(struct trace_backlog *backlog);

// Writes a system call, a signal, an exit or a loss, now or later. It waits for names only if the
// backlog has reached its limit, and even then for no download.
void trace_backlog_write(struct trace_backlog *backlog, const struct capture_record *record);
// Writes up to `most` of the records that are ready. Returns whether more are.
bool trace_backlog_drain(struct trace_backlog *backlog, size_t most);
