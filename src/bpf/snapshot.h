// Decodes what all BPF engines send in the same way: events that take several records, the count
// of losses, and snapshots of a thread's registers and stacks. Use it from the recording thread.
#pragma once

#include "bpf/protocol.h"
#include "record/recorder.h"

DEFINE_MAP(partial_map, struct buffer)

// Zeroed, it is ready.
struct ring_decoder {
	struct partial_map partials; // events whose continuation has yet to arrive
	struct buffer joined; // the last event that was put together
	VECTOR(uint8_t *) mirrors; // by CPU: MIRROR_SIZE bytes, or NULL. See kernel/mirror.h.
	uint32_t lost_events; // the programs' count, as far as it has been reported
	// Of the last snapshot.
	VECTOR(struct memory_segment) segments;
	VECTOR(uint64_t) unreadable; // the pages of its stack that it lacks
	struct registers registers;
	struct buffer payload;
};

void ring_decoder_deinit(struct ring_decoder *decoder);

// Takes the next record of the ring. If that completes an event, it returns true, and gives the
// event's header and the bytes after it. Those last until the next call.
bool ring_decoder_add(struct ring_decoder *decoder, struct span record, struct ring_event *header,
		      struct reader *body);
// Frees the first records of events whose other records were dropped. Call it now and then, with
// the time of a recent record.
void ring_decoder_expire(struct ring_decoder *decoder, uint64_t time_ns);

// Takes the programs' count of lost events, and returns by how much it has grown.
// A counter can seem to go back: two CPUs may read it in one order, and reach the ring in another.
static inline uint32_t ring_decoder_new_losses(struct ring_decoder *decoder, uint32_t lost_events)
{
	int32_t count = (int32_t)(lost_events - decoder->lost_events);
	if (likely(count <= 0))
		return 0;
	decoder->lost_events = lost_events;
	return count;
}

// Reads the rest of an event's body. Call it for every snapshot, since a later one may hold only
// its differences from this one. The result lasts until the next call.
struct raw_stack ring_decoder_snapshot(struct ring_decoder *decoder,
				       const struct ring_event *header, struct reader *body);
// Adds memory to the last snapshot.
void ring_decoder_extend(struct ring_decoder *decoder, struct raw_stack *stack,
			 struct memory_segment segment);
