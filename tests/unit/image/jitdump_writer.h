// Appends the parts of a jitdump file to a buffer.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#define PUT(out, type, ...) \
	buffer_put(out, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static inline void put_header(struct buffer *out, uint64_t flags)
{
	PUT(out, uint32_t, 0x4a695444, 1, 40, 0, 0, 1);
	PUT(out, uint64_t, 0, flags);
}

static inline void put_record(struct buffer *out, uint32_t kind, uint64_t time, size_t body_size)
{
	PUT(out, uint32_t, kind, 16 + body_size);
	PUT(out, uint64_t, time);
}

static inline void put_load(struct buffer *out, uint64_t time, uint64_t start, const char *name,
			    struct span code)
{
	put_record(out, 0, time, 40 + strlen(name) + 1 + code.size);
	PUT(out, uint64_t, 0, 0, start, code.size, 0);
	buffer_put(out, name, strlen(name) + 1);
	buffer_put(out, code.data, code.size);
}
