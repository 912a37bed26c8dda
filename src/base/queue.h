// A bounded queue of records, from one thread to one other. Neither ever waits for the other.
//
// Its memory is in chunks, and a chunk that has been read is reused before a new one is touched. So
// its resident size follows its largest backlog, however much passes through.
#pragma once

#include "base/reader.h"

#define QUEUE_CHUNK KIB(128) // a record must be smaller

// Zeroed, it holds nothing.
struct queue {
	uint8_t *data;
	size_t size; // a power of two, and at least two chunks
	_Atomic uint64_t published, popped; // positions count bytes, and never wrap
	uint8_t **chunks; // into `data`, by position
	// Private to the writer. The memory of the chunks before position `reused` has been reused.
	uint64_t pushed, reused;
};

void queue_init(struct queue *queue, size_t size);
void queue_deinit(struct queue *queue);

// For the writer. False if there is no room. The reader sees the record after queue_publish().
bool queue_push(struct queue *queue, struct span record);
// The same for a record that the caller then writes in place, 8-byte aligned. NULL if it is full.
void *queue_add(struct queue *queue, size_t record_size);
void queue_publish(struct queue *queue);

// The record at `*position`, which starts as `popped`; or an empty span if there is none before
// `end`, which was `published`. Moving `popped` to the new position frees what was read.
struct span queue_read(const struct queue *queue, uint64_t *position, uint64_t end);

static inline size_t queue_used(const struct queue *queue)
{
	uint64_t popped = queue->popped;
	return queue->published - popped;
}
