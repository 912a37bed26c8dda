// A bounded queue of records, from one thread to one other. Neither ever waits for the other.
#pragma once

#include "base/reader.h"

// Zeroed, it holds nothing.
struct queue {
	uint8_t *data;
	size_t size; // a power of two
	_Atomic uint64_t published, popped; // positions count bytes, and never wrap
	uint64_t origin; // a position that is at the start of `data`; changed only while empty
	uint64_t pushed, popped_as_seen; // the writer's own
};

// Memory is only taken as records pass through it.
void queue_init(struct queue *queue, size_t size);
void queue_deinit(struct queue *queue);

// For the writer. If the queue is empty, the next records use the memory that the first ones did.
void queue_rewind(struct queue *queue);
// False if there is no room. The reader sees the record after the next queue_publish().
bool queue_push(struct queue *queue, struct span record);
void queue_publish(struct queue *queue);

// The record at `*position`, which starts as `popped`; or an empty span if there is none before
// `end`, which was `published`. Moving `popped` to the new position frees what was read.
struct span queue_read(const struct queue *queue, uint64_t *position, uint64_t end);

static inline size_t queue_used(const struct queue *queue)
{
	uint64_t popped = queue->popped;
	return queue->published - popped;
}
