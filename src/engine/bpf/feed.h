// Passes the programs' records on to the recorder. Use it from the recording thread.
#pragma once

#include "engine/bpf/protocol.h"
#include "record/syscalls/syscalls.h"

DEFINE_MAP(partial_map, struct buffer)

struct segment {
	uint64_t address;
	struct span bytes;
};

// Set the first two members in a zeroed struct.
struct feed {
	struct trace_setup setup;
	uint64_t start_ns; // time 0 on the kernel's clock, from which a time namespace may differ

	uint32_t lost_calls; // as far as reported
	uint16_t lost_changes;
	struct partial_map partials; // by tid: an entry whose stack is yet to come in full
	VECTOR(uint8_t *) mirrors; // by CPU: MIRROR_SIZE bytes, or NULL. See kernel/mirror.h.
	VECTOR(struct segment) segments; // of the stack at hand
};

void feed_record(struct feed *feed, struct span record);
// Reports what the programs have counted as lost by `time_ns`, unless a record has told of it.
void feed_losses(struct feed *feed, uint64_t time_ns, uint32_t lost_calls, uint16_t lost_changes);
void feed_deinit(struct feed *feed);
