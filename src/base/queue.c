// Each record is aligned, and follows its 64-bit size. A size of 0 says that the next one did not
// fit in this chunk, and starts the next.
#include "base/queue.h"

#include "base/alloc.h"

void queue_init(struct queue *queue, size_t size)
{
	queue->size = size;
	queue->data = must_allocate(alloc_in_huge_pages(size));
	queue->chunks = xcalloc(size / QUEUE_CHUNK, sizeof(*queue->chunks));
}

void queue_deinit(struct queue *queue)
{
	free(queue->data);
	free((void *)queue->chunks);
}

static uint8_t **chunk_at(const struct queue *queue, uint64_t position)
{
	return &queue->chunks[(position & (queue->size - 1)) / QUEUE_CHUNK];
}

static uint64_t *slot_at(const struct queue *queue, uint64_t position)
{
	return (uint64_t *)(*chunk_at(queue, position) + position % QUEUE_CHUNK);
}

static size_t room_in_chunk(uint64_t position)
{
	return QUEUE_CHUNK - position % QUEUE_CHUNK;
}

static size_t slot_size(size_t record_size)
{
	return sizeof(uint64_t) + ((record_size + 7) & ~(size_t)7);
}

// Assigns memory to the chunk that starts at `position`, preferring a chunk that has been read.
static bool open_chunk(struct queue *queue, uint64_t position)
{
	size_t taken = position - queue->reused;
	if (queue->reused + QUEUE_CHUNK <= queue->popped) {
		*chunk_at(queue, position) = *chunk_at(queue, queue->reused);
		queue->reused += QUEUE_CHUNK;
	} else if (taken < queue->size) {
		*chunk_at(queue, position) = queue->data + taken;
	} else {
		return false;
	}
	return true;
}

void *queue_add(struct queue *queue, size_t record_size)
{
	size_t size = slot_size(record_size), room = room_in_chunk(queue->pushed);
	uint64_t start = queue->pushed + (size > room ? room : 0);
	if (start % QUEUE_CHUNK == 0 && !open_chunk(queue, start))
		return NULL;
	if (start != queue->pushed)
		*slot_at(queue, queue->pushed) = 0;
	uint64_t *slot = slot_at(queue, start);
	*slot = record_size;
	queue->pushed = start + size;
	return slot + 1;
}

bool queue_push(struct queue *queue, struct span record)
{
	void *room = queue_add(queue, record.size);
	if (room)
		memcpy(room, record.data, record.size);
	return room;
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
		*position += room_in_chunk(*position);
	const uint64_t *slot = slot_at(queue, *position);
	*position += slot_size(*slot);
	return (struct span){ (const uint8_t *)(slot + 1), *slot };
}
