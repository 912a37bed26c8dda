// Bytes or text, built by appending. A zeroed buffer is empty.
#pragma once

#include "base/alloc.h"

struct buffer {
	char *data; // owned; NUL-terminated only by buffer_text()
	size_t size, capacity;
};

#define AUTO_BUFFER AUTO(buffer_free)

void buffer_free(struct buffer *b);
void buffer_grow(struct buffer *b, size_t extra);

// Room for `extra` more bytes. The caller adds what it wrote there to `size`.
static inline char *buffer_reserve(struct buffer *b, size_t extra)
{
	if (unlikely(extra >= b->capacity - b->size))
		buffer_grow(b, extra);
	return b->data + b->size;
}

static inline void buffer_put(struct buffer *b, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_reserve(b, size), bytes, size);
	b->size += size;
}

static inline void buffer_putc(struct buffer *b, char c)
{
	*buffer_reserve(b, 1) = c;
	b->size++;
}

static inline void buffer_puts(struct buffer *b, const char *text)
{
	buffer_put(b, text, strlen(text));
}

// The contents as a string, valid until the buffer next changes.
static inline char *buffer_text(struct buffer *b)
{
	*buffer_reserve(b, 1) = '\0';
	return b->data;
}

PRINTF(2) void buffer_printf(struct buffer *b, const char *format, ...);
// As printf would, at a fraction of its cost.
void buffer_put_decimal(struct buffer *b, uint64_t value);
void buffer_put_signed(struct buffer *b, int64_t value);
// A value that is no Unicode character, or is NUL, becomes U+FFFD.
void buffer_put_utf8(struct buffer *b, uint32_t character);
void buffer_put_uleb(struct buffer *b, uint64_t value);
void buffer_put_sleb(struct buffer *b, int64_t value);
