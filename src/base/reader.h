// A bounds-checked cursor: the only way to parse bytes from a file, a ring buffer or a target.
// Numbers are little-endian, like both supported CPUs.
#pragma once

#include "base/util.h"

// Borrowed bytes.
struct span {
	const uint8_t *data;
	size_t size;
};

struct reader {
	const uint8_t *pos; // borrowed
	size_t left;
	bool overrun; // sticky: later reads give zeroes, so check once before using any value
};

static inline struct reader reader_of(const void *data, size_t size)
{
	return (struct reader){ .pos = data, .left = size };
}

// Steps over `size` bytes and returns them, or an empty span if there are fewer.
static inline struct span reader_span(struct reader *r, uint64_t size)
{
	r->overrun |= size > r->left; // compare sizes: `pos + size` could wrap
	if (unlikely(r->overrun || !size))
		return (struct span){ 0 };
	struct span span = { r->pos, size };
	r->pos += size;
	r->left -= size;
	return span;
}

// The same, as a reader of its own.
static inline struct reader reader_slice(struct reader *r, uint64_t size)
{
	struct span span = reader_span(r, size);
	return (struct reader){ .pos = span.data, .left = span.size, .overrun = r->overrun };
}

static inline void reader_skip(struct reader *r, uint64_t size)
{
	reader_span(r, size);
}

// A reader over `span` from `offset` on.
static inline struct reader reader_at(struct span span, uint64_t offset)
{
	struct reader r = reader_of(span.data, span.size);
	reader_skip(&r, offset);
	return r;
}

static inline void reader_copy(struct reader *r, void *dst, size_t size)
{
	struct span span = reader_span(r, size);
	if (likely(span.data))
		memcpy(dst, span.data, size); // the source may be unaligned
	else
		memset(dst, 0, size);
}

#define DEFINE_READER(name, type)                          \
	static inline type reader_##name(struct reader *r) \
	{                                                  \
		type value;                                \
		reader_copy(r, &value, sizeof(value));     \
		return value;                              \
	}
DEFINE_READER(u8, uint8_t)
DEFINE_READER(u16, uint16_t)
DEFINE_READER(u32, uint32_t)
DEFINE_READER(u64, uint64_t)
#undef DEFINE_READER

static inline uint64_t reader_leb128(struct reader *r, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64 && r->left && !r->overrun; shift += 7) {
		uint8_t byte = *r->pos++;
		r->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	r->overrun = true;
	return 0;
}

static inline uint64_t reader_uleb(struct reader *r)
{
	return reader_leb128(r, false);
}

static inline int64_t reader_sleb(struct reader *r)
{
	return (int64_t)reader_leb128(r, true);
}

// A string whose NUL lies within bounds, borrowed; "" on overrun.
static inline const char *reader_string(struct reader *r)
{
	size_t length = r->left ? strnlen((const char *)r->pos, r->left) : 0;
	struct span span = reader_span(r, length + 1);
	return span.data ? (const char *)span.data : "";
}
