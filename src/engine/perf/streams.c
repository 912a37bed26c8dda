#include "engine/perf/streams.h"

#include <limits.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"

// A sample takes the whole room for its stack copy, so 8 MiB lasts for 128 samples.
#define LARGEST_RING MIB(8)
#define ALL_RINGS MIB(64)
#define SLOW_FRACTION 4
#define SMALLEST_RING KIB(64)
#define LEAST_SAMPLES_IN_RING 8
// Starting and ending a process takes under 1 KiB of the tracker's ring.
#define TRACKING_FRACTION 8
// A ring of this size is all that the kernel grants without `ulimit -l`.
#define LARGEST_SHARED_RING KIB(512)
// The longest record of the tracker's has a path.
#define LONGEST_TRACKING (PATH_MAX + 128)

static uint64_t monotonic_offset_ns(void)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (file_read(&text, "/proc/self/timens_offsets") < 0 ||
	    !starts_with(buffer_text(&text), "monotonic"))
		return 0;
	char *rest = text.data + strlen("monotonic");
	int64_t seconds = strtoll(rest, &rest, 10);
	return seconds * NS_PER_S + strtoull(rest, NULL, 10);
}

static void close_rings(struct streams *streams)
{
	vector_for_each(stream, &streams->all) {
		ring_deinit(&stream->ring);
		close(stream->fd);
	}
	streams->all.count = streams->polls.count = 0;
}

// Events can share a ring only if they share a clock.
static void set_clock(struct perf_event_attr *attr)
{
	attr->use_clockid = true;
	attr->clockid = CLOCK_MONOTONIC;
}

// Gives ENOBUFS if a smaller ring might do.
static struct error *add_ring(struct streams *streams, struct stream stream, size_t size)
{
	struct perf_event_attr attr = event_dummy();
	attr.disabled = attr.watermark = true;
	attr.wakeup_watermark = size / 4;
	set_clock(&attr);
	stream.fd = event_open(&attr, 0, stream.cpu);
	if (stream.fd < 0)
		return stream.fd == -ENODEV ? NULL : event_access_error(-stream.fd);
	vector_push(&streams->all, stream);
	vector_push(&streams->polls, (struct pollfd){ .fd = stream.fd, .events = POLLIN });
	int code = -ring_init(&vector_last(&streams->all)->ring, stream.fd, size);
	return code ? ring_error(code) : NULL;
}

static struct error *add_rings(struct streams *streams, size_t size)
{
	bool shares = size <= LARGEST_SHARED_RING;
	for (int cpu = 0; cpu < event_cpu_count(); cpu++) {
		struct stream samples = { .cpu = cpu, .has_samples = true, .has_tracking = shares };
		struct stream tracking = { .cpu = cpu, .has_tracking = true };
		if (shares || scope_has_cpu(streams->sources->scope, cpu))
			TRY(add_ring(streams, samples, size));
		if (!shares)
			TRY(add_ring(streams, tracking, size / TRACKING_FRACTION));
	}
	vector_push(&streams->polls, (struct pollfd){ .events = POLLIN });
	streams->stack_copy = size / LEAST_SAMPLES_IN_RING;
	return NULL;
}

static struct error *add_largest_rings(struct streams *streams, bool is_slow)
{
	size_t thrift = is_slow ? SLOW_FRACTION : 1, size = LARGEST_RING / thrift;
	while (size > MIB(1) && size * event_cpu_count() > ALL_RINGS / thrift)
		size /= 2;
	for (;; size /= 2) {
		struct error *err = add_rings(streams, size);
		if (!err || err->code != ENOBUFS || size == SMALLEST_RING)
			return err;
		error_destroy(err);
		close_rings(streams);
	}
}

struct error *streams_try(size_t *ret_size)
{
	struct sources none = { .scope = &(struct scope){ 0 } };
	AUTO(streams_deinit) struct streams streams = { .sources = &none };
	TRY(add_largest_rings(&streams, false));
	*ret_size = (size_t)streams.stack_copy * LEAST_SAMPLES_IN_RING;
	return NULL;
}

static const struct channel *channel_of(const struct streams *streams, const struct source *source)
{
	return &streams->sources->channels.items[source->channel];
}

static struct error *connect_source(struct streams *streams, struct source *source)
{
	bool is_tracker = channel_of(streams, source)->event == TRACKER;
	vector_for_each(stream, &streams->all) {
		uint64_t id;
		if (stream->cpu != source->cpu ||
		    !(is_tracker ? stream->has_tracking : stream->has_samples))
			continue;
		if (ioctl(source->fd, PERF_EVENT_IOC_ID, &id) == 0 &&
		    ioctl(source->fd, PERF_EVENT_IOC_SET_OUTPUT, stream->fd) == 0)
			*id_map_put(&streams->source_of_id, id) =
				source - streams->sources->all.items + 1;
		else if (errno != ENODEV) // its thread has ended
			return error_create(ENOSYS, NULL, "cannot give an event its buffer: %s",
					    strerror(errno));
	}
	return NULL;
}

struct error *streams_init(struct streams *streams, struct sources *sources, bool is_slow)
{
	*streams = (struct streams){ .sources = sources, .clock_offset_ns = monotonic_offset_ns() };
	TRY(add_largest_rings(streams, is_slow));
	uint32_t largest_copy = 0;
	vector_for_each(channel, &sources->channels) {
		struct perf_event_attr *attr = &channel->attr;
		set_clock(attr);
		attr->sample_id_all = true;
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
		attr->sample_stack_user = MIN(attr->sample_stack_user, streams->stack_copy);
		largest_copy = MAX(largest_copy, attr->sample_stack_user);
	}
	streams->stack_copy = largest_copy;
	sources->per_cpu = true;
	TRY(sources_open(sources, true));
	vector_for_each(source, &sources->all)
		TRY(connect_source(streams, source));
	return NULL;
}

void streams_deinit(struct streams *streams)
{
	close_rings(streams);
	vector_free(&streams->all);
	vector_free(&streams->unread);
	vector_free(&streams->polls);
	id_map_free(&streams->source_of_id);
	overlap_deinit(&streams->overlap);
}

bool streams_wait(struct streams *streams, int wake_fd, uint64_t timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);
	struct pollfd *wake = vector_last(&streams->polls);
	wake->fd = wake_fd;
	return ppoll(streams->polls.items, streams->polls.count, &timeout, NULL) > 0 &&
	       wake->revents;
}

static bool has_next(const struct streams *streams, struct stream *stream)
{
	if (stream->next_size)
		return true;
	struct span bytes = ring_peek(&stream->ring);
	if (!bytes.size)
		return false;
	stream->next_size = bytes.size;
	uint32_t *index = id_map_get(&streams->source_of_id, perf_record_identifier(bytes));
	stream->source = index ? &streams->sources->all.items[*index - 1] : NULL;
	if (likely(index && perf_record_decode(&channel_of(streams, stream->source)->attr, bytes,
					       &stream->next))) {
		stream->next.time_ns += streams->clock_offset_ns;
	} else {
		stream->next = (struct perf_record){ .type = PERF_RECORD_LOST, .lost = 1 };
		stream->source = NULL;
	}
	return true;
}

static void refresh(struct streams *streams)
{
	streams->unread.count = 0;
	vector_for_each(stream, &streams->all) {
		struct ring *ring = &stream->ring;
		ring_refresh(ring);
		if (ring->head == ring->tail)
			continue;
		vector_push(&streams->unread, stream);
		size_t room = ring->size - (ring->head - ring->tail);
		if (stream->has_tracking &&
		    room < (stream->has_samples ? streams->stack_copy : LONGEST_TRACKING))
			stream->full_at = ring->head;
	}
}

static struct stream *oldest_stream(struct streams *streams)
{
	struct stream *oldest = NULL;
	vector_for_each(item, &streams->unread) {
		struct stream *stream = *item;
		if (has_next(streams, stream) &&
		    (!oldest || stream->next.time_ns < oldest->next.time_ns))
			oldest = stream;
	}
	return oldest;
}

// Whatever led to a record was in its ring before that record got its time stamp. So, having read
// the clock first and the rings second, we hold the causes of every record up to that time.
void streams_drain(struct streams *streams, stream_handler *handle, void *context)
{
	const struct channel *tracker = &streams->sources->channels.items[0];
	uint64_t horizon_ns = now_ns();
	refresh(streams);
	for (struct stream *stream;
	     (stream = oldest_stream(streams)) && stream->next.time_ns <= horizon_ns;) {
		const struct perf_record *record = &stream->next;
		struct source *source = stream->source;
		if (!source || (record->type == PERF_RECORD_LOST && stream->has_tracking))
			handle(context, tracker, record);
		else if (!overlap_is_double(&streams->overlap, streams->sources, source, record))
			handle(context, channel_of(streams, source), record);
		ring_consume(&stream->ring, stream->next_size);
		stream->next_size = 0;
		// The kernel tells of a loss once it is over, but other CPUs' records go on
		// meanwhile.
		if (unlikely(stream->ring.tail == stream->full_at)) {
			overlap_deinit(&streams->overlap);
			handle(context, tracker, &(struct perf_record){ .type = PERF_RECORD_LOST });
		}
	}
}
