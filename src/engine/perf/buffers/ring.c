#include "engine/perf/buffers/ring.h"

#include <sys/mman.h>

#include "base/resource_limits.h"

int ring_init(struct ring *ring, int fd, size_t size)
{
	// A writable mapping tells the kernel never to overwrite what we have not consumed.
	uint8_t *base = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return -errno;
	*ring = (struct ring){ .control = (void *)base,
			       .data = base + getpagesize(),
			       .size = size };
	return 0;
}

struct error *ring_error(int code)
{
	if (code == ENOMEM)
		return error_create(ENOBUFS, limit_remedy(code),
				    "no memory is left for the sample buffers");
	if (code == EPERM)
		return error_create(ENOBUFS, "end your other profilers, or raise `ulimit -l`",
				    "no locked memory is left for the sample buffers");
	return error_create(ENOSYS, "use --engine ptrace", "cannot map a sample buffer: %s",
			    strerror(code));
}

void ring_deinit(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	free(ring->scratch);
	*ring = (struct ring){ 0 };
}

struct span ring_peek(struct ring *ring)
{
	if (ring->tail == ring->head)
		return (struct span){ 0 };
	// Records are whole words, so a header never wraps.
	size_t offset = ring->tail & (ring->size - 1), before_end = ring->size - offset;
	struct perf_event_header header;
	memcpy(&header, ring->data + offset, sizeof(header));
	if (unlikely(header.size < sizeof(header) || header.size > ring->head - ring->tail)) {
		ring_consume(ring, ring->head - ring->tail);
		return (struct span){ 0 };
	}
	if (likely(header.size <= before_end))
		return (struct span){ ring->data + offset, header.size };

	ring->scratch = ring->scratch ?: xmalloc(UINT16_MAX);
	memcpy(ring->scratch, ring->data + offset, before_end);
	memcpy(ring->scratch + before_end, ring->data, header.size - before_end);
	return (struct span){ ring->scratch, header.size };
}
