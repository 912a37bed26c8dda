// The wire format of protocol buffers, for writing. A nested message is built in a buffer of its
// own, and then put in its parent.
#pragma once

#include "base/buffer.h"

// As proto3 does, it leaves out a zero.
static inline void proto_put_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	buffer_put_uleb(out, field << 3);
	buffer_put_uleb(out, value);
}

static inline void proto_put_bytes(struct buffer *out, unsigned field, const void *bytes,
				   size_t size)
{
	buffer_put_uleb(out, field << 3 | 2);
	buffer_put_uleb(out, size);
	buffer_put(out, bytes, size);
}

// Also for a packed list of numbers. It empties `message`, for the next use.
static inline void proto_put_message(struct buffer *out, unsigned field, struct buffer *message)
{
	proto_put_bytes(out, field, message->data, message->size);
	message->size = 0;
}
