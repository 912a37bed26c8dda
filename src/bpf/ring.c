#include "bpf/ring.h"

#include <linux/bpf.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "bpf/protocol.h"

// The kernel lets the data be mapped twice in a row. Each page takes time to map, so the second
// copy is only as long as one record.
static size_t mapped_size(const struct shared_ring *ring)
{
	return getpagesize() + ring->size + BPF_RINGBUF_HDR_SZ + RECORD_LIMIT;
}

struct error *shared_ring_init(struct shared_ring *ring, int fd, size_t size)
{
	size_t page = getpagesize();
	ring->size = size;
	void *consumer_page = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (consumer_page != MAP_FAILED) {
		ring->consumed = consumer_page;
		void *producer_pages =
			mmap(NULL, mapped_size(ring), PROT_READ, MAP_SHARED, fd, (off_t)page);
		if (producer_pages != MAP_FAILED) {
			ring->produced = producer_pages;
			ring->data = (const uint8_t *)producer_pages + page;
			return NULL;
		}
	}
	return error_create(errno, "raise the limit on memory with `ulimit -v`",
			    "cannot map the BPF ring buffer: %m");
}

void shared_ring_deinit(struct shared_ring *ring)
{
	if (ring->consumed)
		munmap((void *)ring->consumed, getpagesize());
	if (ring->produced)
		munmap((void *)ring->produced, mapped_size(ring));
}

// The programs never discard a record, so BPF_RINGBUF_DISCARD_BIT needs no test.
struct span shared_ring_read(const struct shared_ring *ring, uint64_t *position, uint64_t end)
{
	if (*position >= end)
		return (struct span){ 0 };
	const uint8_t *header = ring->data + (*position & (ring->size - 1));
	uint32_t size =
		atomic_load_explicit((const _Atomic uint32_t *)header, memory_order_acquire);
	if (size & BPF_RINGBUF_BUSY_BIT)
		return (struct span){ 0 };
	*position += (BPF_RINGBUF_HDR_SZ + size + 7) & ~7U;
	return (struct span){ header + BPF_RINGBUF_HDR_SZ, size };
}
