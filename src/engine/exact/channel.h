// One end of an ordered stream of messages between two processes. Messages are buffered and sent in
// batches. Once the other end is gone, nothing is sent and no call blocks. Use it from one thread
// at a time.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

struct exact_channel {
	int fd; // owned; a stream socket, or -1 once the other end is gone
	int received_fd; // owned; the last descriptor that came with a message, or -1
	struct buffer out, in;
	size_t taken; // bytes of `in` that have been returned as messages
};

struct channel_message {
	uint32_t kind, id;
	struct reader body; // valid until the next channel_read()
};

void channel_init(struct exact_channel *channel, int fd);
void channel_deinit(struct exact_channel *channel);

static inline bool channel_is_open(const struct exact_channel *channel)
{
	return channel->fd >= 0;
}

// Starts a message, and returns the room for its body, which may be unaligned.
void *channel_add(struct exact_channel *channel, uint32_t kind, uint32_t id, size_t size);
void channel_put(struct exact_channel *channel, uint32_t kind, uint32_t id, const void *body,
		 size_t size);
// Sends the buffered messages, with a copy of `fd` unless that is -1.
void channel_flush(struct exact_channel *channel, int fd);

// Returns the next message that has been read completely, if there is one.
bool channel_next(struct exact_channel *channel, struct channel_message *ret);
// Reads what has arrived. False if nothing has.
bool channel_read(struct exact_channel *channel, bool waits);
