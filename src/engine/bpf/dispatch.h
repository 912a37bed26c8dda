// Decodes the programs' records, and passes their events to the recorder.
// Use it from the recording thread.
#pragma once

#include "engine/bpf/protocol.h"
#include "record/syscalls/syscalls.h"

DEFINE_MAP(partial_map, struct buffer)

// A contiguous part of a stack copy.
struct dispatch_segment {
	uint64_t address;
	struct span bytes;
};

// Set the first two members in a zeroed struct.
struct ring_dispatcher {
	struct trace_setup setup;
	uint64_t start_ns; // time 0 on the kernel's clock, from which a time namespace may differ

	uint32_t lost_events; // the programs' counters, as far as they have been reported
	uint16_t lost_updates;
	struct partial_map partials; // by tid: an event whose continuation has yet to arrive
	VECTOR(uint8_t *) mirrors; // by CPU: MIRROR_SIZE bytes, or NULL. See bpf/kernel/mirror.h.
	VECTOR(struct dispatch_segment) segments; // of the stack that is being decoded
};

void dispatch_record(struct ring_dispatcher *dispatcher, struct span record);
// Reports a loss at `time_ns` if the programs' counters have grown since they were last seen.
void dispatch_losses(struct ring_dispatcher *dispatcher, uint64_t time_ns, uint32_t lost_events,
		     uint16_t lost_updates);
void dispatcher_deinit(struct ring_dispatcher *dispatcher);
