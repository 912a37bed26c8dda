// Each record is aligned, and follows its 64-bit size. A size of 0 says that the next one did not
// fit before the end, and is at the start.
#include "engine/bpf/queue.h"

#include "base/alloc.h"

void queue_init(struct queue *queue, size_t size)
{
	queue->size = size;
	queue->data = must_allocate(alloc_in_huge_pages(size));
}

void queue_deinit(struct queue *queue)
{
	free(queue->data);
}

static size_t offset_of(const struct queue *queue, uint64_t position)
{
	return (position - queue->origin) & (queue->size - 1);
}

static uint64_t *slot_at(const struct queue *queue, uint64_t position)
{
	return (uint64_t *)(queue->data + offset_of(queue, position));
}

static size_t room_before_end(const struct queue *queue, uint64_t position)
{
	return queue->size - offset_of(queue, position);
}

static size_t slot_size(size_t record_size)
{
	return sizeof(uint64_t) + ((record_size + 7) & ~(size_t)7);
}

void queue_rewind(struct queue *queue)
{
	if (queue->popped == queue->pushed)
		queue->origin = queue->pushed;
}

bool queue_push(struct queue *queue, struct span record)
{
	size_t size = slot_size(record.size), room = room_before_end(queue, queue->pushed);
	uint64_t start = queue->pushed + (size > room ? room : 0);
	if (start + size - queue->popped_as_seen > queue->size) {
		queue->popped_as_seen = queue->popped;
		if (start + size - queue->popped_as_seen > queue->size)
			return false;
	}
	*slot_at(queue, queue->pushed) = 0;
	uint64_t *slot = slot_at(queue, start);
	*slot = record.size;
	memcpy(slot + 1, record.data, record.size);
	queue->pushed = start + size;
	return true;
}

void queue_publish(struct queue *queue)
{
	queue->published = queue->pushed;
}

struct span queue_read(const struct queue *queue, uint64_t *position, uint64_t end)
{
	if (*position == end)
		return (struct span){ 0 };
	if (!*slot_at(queue, *position))
		*position += room_before_end(queue, *position);
	const uint64_t *slot = slot_at(queue, *position);
	*position += slot_size(*slot);
	return (struct span){ (const uint8_t *)(slot + 1), *slot };
}
