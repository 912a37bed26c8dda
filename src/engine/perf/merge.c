#include "engine/perf/merge.h"

#include <limits.h>

// The longest record of the tracker's has a path.
#define LONGEST_TRACKING (PATH_MAX + 128)

void merge_decode(const struct ring_merge *merge, struct stream_record *record)
{
	const uint32_t *source =
		id_map_get(&merge->source_of_id, perf_record_identifier(record->bytes));
	const struct channel *channel =
		source ? channel_of(merge->sources, &merge->sources->all.items[*source - 1]) : NULL;
	if (likely(source && perf_record_decode(&channel->attr, record->bytes, &record->decoded))) {
		record->source = *source;
		record->decoded.time_ns += merge->clock_offset_ns;
	} else {
		record->source = 0;
		record->decoded = (struct perf_record){ .type = PERF_RECORD_LOST,
							.lost = record->bytes.size > 0 };
	}
}

static bool has_next(const struct ring_merge *merge, struct stream *stream)
{
	if (stream->has_next)
		return true;
	// The kernel tells of a loss once it is over, but other CPUs' records go on meanwhile.
	bool was_full = stream->full_at && stream->ring.tail == stream->full_at;
	if (unlikely(was_full))
		stream->full_at = 0;
	stream->next.bytes = was_full ? (struct span){ 0 } : ring_peek(&stream->ring);
	stream->next.has_tracking = stream->has_tracking;
	stream->has_next = was_full || stream->next.bytes.size;
	if (stream->has_next)
		merge_decode(merge, &stream->next);
	return stream->has_next;
}

static void refresh(struct ring_merge *merge)
{
	merge->unread.count = 0;
	vector_for_each(stream, &merge->streams) {
		struct ring *ring = &stream->ring;
		ring_refresh(ring);
		if (ring->head == ring->tail && !stream->has_next)
			continue;
		vector_push(&merge->unread, stream);
		size_t room = ring->size - (ring->head - ring->tail);
		if (stream->has_tracking &&
		    room < (stream->has_samples ? merge->stack_copy : LONGEST_TRACKING))
			stream->full_at = ring->head;
	}
}

static struct stream *oldest_stream(struct ring_merge *merge)
{
	struct stream *oldest = NULL;
	vector_for_each(item, &merge->unread) {
		struct stream *stream = *item;
		if (has_next(merge, stream) &&
		    (!oldest || stream->next.decoded.time_ns < oldest->next.decoded.time_ns))
			oldest = stream;
	}
	return oldest;
}

// Whatever led to a record was in its ring before that record got its time stamp. So, having read
// the clock first and the rings second, we hold the causes of every record up to that time.
bool merge_streams(struct ring_merge *merge, uint64_t horizon_ns, merge_handler *handle,
		   void *context)
{
	refresh(merge);
	for (struct stream *stream;
	     (stream = oldest_stream(merge)) && stream->next.decoded.time_ns <= horizon_ns;) {
		if (!handle(context, &stream->next))
			return false;
		ring_consume(&stream->ring, stream->next.bytes.size);
		stream->has_next = false;
	}
	return true;
}

bool merge_is_complete(const struct ring_merge *merge)
{
	vector_for_each(stream, &merge->streams) {
		if (!ring_is_empty(&stream->ring))
			return false;
	}
	return true;
}
