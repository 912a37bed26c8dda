#include "engine/perf/streams.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"

// A sample takes the whole room for its stack copy, so 8 MiB lasts for 128 samples.
#define LARGEST_RING MIB(8)
#define ALL_RINGS MIB(64)
#define SMALLEST_RING KIB(64)
#define LEAST_SAMPLES_IN_RING 8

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

static void close_all(struct streams *streams)
{
	vector_for_each(stream, &streams->all) {
		ring_deinit(&stream->ring);
		close(stream->fd);
	}
	streams->all.count = streams->polls.count = 0;
}

// Gives ENOBUFS if smaller rings might do.
static struct error *open_all(struct streams *streams, pid_t pid, long cpus, size_t ring_size)
{
	struct perf_event_attr *attr = &streams->attr;
	attr->watermark = true;
	attr->wakeup_watermark = ring_size / 4;
	attr->sample_stack_user = MIN(attr->sample_stack_user, ring_size / LEAST_SAMPLES_IN_RING);
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = event_open(attr, pid, cpu);
		if (fd == -ENODEV) // offline
			continue;
		if (fd < 0)
			return event_error(-fd);
		vector_push(&streams->all, (struct stream){ .fd = fd });
		vector_push(&streams->polls, (struct pollfd){ .fd = fd, .events = POLLIN });
		int code = -ring_init(&vector_last(&streams->all)->ring, fd, ring_size);
		if (code == EPERM || code == ENOMEM)
			return error_create(ENOBUFS,
					    "end your other profilers, or raise `ulimit -l`",
					    "no locked memory is left for the sample buffers");
		if (code)
			return error_create(code, NULL, "cannot map a sample buffer: %m");
	}
	vector_push(&streams->polls, (struct pollfd){ .events = POLLIN });
	return streams->all.count ? NULL : event_error(ENODEV);
}

struct error *streams_init(struct streams *streams, const struct perf_event_attr *attr, pid_t pid)
{
	*streams = (struct streams){ .attr = *attr, .clock_offset_ns = monotonic_offset_ns() };
	streams->attr.read_format = EVENT_READ_FORMAT;
	streams->attr.use_clockid = streams->attr.sample_id_all = true;
	streams->attr.clockid = CLOCK_MONOTONIC;
	streams->attr.sample_type |= PERF_SAMPLE_TIME;

	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	size_t size = LARGEST_RING;
	while (size > MIB(1) && size * cpus > ALL_RINGS)
		size /= 2;
	for (;; size /= 2) {
		struct error *err = open_all(streams, pid, cpus, size);
		if (!err || err->code != ENOBUFS || size == SMALLEST_RING)
			return err;
		error_destroy(err);
		close_all(streams);
	}
}

void streams_deinit(struct streams *streams)
{
	close_all(streams);
	vector_free(&streams->all);
	vector_free(&streams->polls);
}

bool streams_wait(struct streams *streams, int wake_fd, uint64_t timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);
	struct pollfd *wake = vector_last(&streams->polls);
	wake->fd = wake_fd;
	if (ppoll(streams->polls.items, streams->polls.count, &timeout, NULL) <= 0)
		return false;
	// An event whose tasks have all ended would wake us for ever.
	vector_for_each(poll, &streams->polls) {
		if (poll->revents & POLLHUP)
			poll->fd = -1;
	}
	return wake->revents;
}

static bool has_next(const struct streams *streams, struct stream *stream)
{
	while (!stream->next_size) {
		struct span bytes = ring_peek(&stream->ring);
		if (!bytes.size)
			return false;
		stream->next_size = bytes.size;
		if (unlikely(!perf_record_decode(&streams->attr, bytes, &stream->next)))
			stream->next = (struct perf_record){ .type = PERF_RECORD_LOST, .lost = 1 };
		else
			stream->next.time_ns += streams->clock_offset_ns;
	}
	return true;
}

// Whatever led to a record was in its ring before that record got its time stamp. So, having read
// the clock first and the rings second, we hold the causes of every record up to that time.
void streams_drain(struct streams *streams, stream_handler *handle, void *context)
{
	uint64_t horizon_ns = now_ns();
	vector_for_each(stream, &streams->all) {
		struct ring *ring = &stream->ring;
		ring_refresh(ring);
		if (ring->size - (ring->head - ring->tail) < streams->attr.sample_stack_user)
			stream->full_at = ring->head;
	}
	for (;;) {
		struct stream *oldest = NULL;
		vector_for_each(stream, &streams->all) {
			if (has_next(streams, stream) &&
			    (!oldest || stream->next.time_ns < oldest->next.time_ns))
				oldest = stream;
		}
		if (!oldest || oldest->next.time_ns > horizon_ns)
			return;
		handle(context, &oldest->next);
		ring_consume(&oldest->ring, oldest->next_size);
		oldest->next_size = 0;
		// The kernel tells of a loss once it is over, but other CPUs' records go on
		// meanwhile.
		if (unlikely(oldest->ring.tail == oldest->full_at))
			handle(context, &(struct perf_record){ .type = PERF_RECORD_LOST });
	}
}

struct event_totals streams_stop(struct streams *streams)
{
	struct event_totals sum = { 0 };
	vector_for_each(stream, &streams->all) {
		ioctl(stream->fd, PERF_EVENT_IOC_DISABLE, 0);
		struct event_totals totals = event_read(stream->fd);
		sum.count += totals.count;
		sum.running_ns += totals.running_ns;
		sum.lost += totals.lost;
	}
	return sum;
}
