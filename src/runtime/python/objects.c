#include "runtime/python/objects.h"

#define MAX_BYTES MIB(4)

// The bits of a string's state, from its `kind` on. That is the size of a character.
#define KIND_MASK 7
#define IS_COMPACT 8 // the characters follow the header; only subclasses differ
#define IS_ASCII 16

// Python keeps each byte of a path that is not UTF-8 as one of these surrogates.
#define FIRST_ESCAPED_BYTE 0xdc80
#define LAST_ESCAPED_BYTE 0xdcff

bool python_read_string(struct runtime_stack *stack, const struct python_layout *layout,
			uint64_t address, struct buffer *out)
{
	struct {
		uint64_t length, hash, state;
	} header;
	uint8_t data[PYTHON_MAX_STRING * sizeof(uint32_t)];
	if (!python_read_bytes(stack, address + layout->string.length, &header, sizeof(header)))
		return false;
	uint64_t state = header.state >> layout->string.kind_shift, kind = state & KIND_MASK;
	address += state & IS_ASCII ? layout->string.ascii_data : layout->string.wide_data;
	if (!(state & IS_COMPACT) || (kind != 1 && kind != 2 && kind != 4) ||
	    header.length > PYTHON_MAX_STRING ||
	    !python_read_bytes(stack, address, data, header.length * kind))
		return false;
	out->size = 0;
	for (struct reader r = reader_of(data, header.length * kind); r.left;) {
		uint32_t character = 0;
		reader_copy(&r, &character, kind);
		if (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE)
			buffer_putc(out, (char)character);
		else
			buffer_put_utf8(out, character);
	}
	return true;
}

bool python_read_byte_string(struct runtime_stack *stack, const struct python_layout *layout,
			     uint64_t address, struct buffer *out)
{
	uint64_t size;
	address += layout->string.length;
	out->size = 0;
	if (!python_read_bytes(stack, address, &size, sizeof(size)) || size > MAX_BYTES ||
	    !python_read_bytes(stack, address + PYTHON_BYTES_DATA, buffer_reserve(out, size), size))
		return false;
	out->size = size;
	return true;
}
