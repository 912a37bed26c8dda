#include "base/buffer.h"

#include <stdio.h>

#include "base/leb128.h"

void buffer_free(struct buffer *b)
{
	free(b->data);
	*b = (struct buffer){ 0 };
}

void buffer_grow(struct buffer *b, size_t extra)
{
	b->capacity = MAX(b->size + extra + 1, b->capacity * 2 + 64);
	b->data = xreallocarray(b->data, b->capacity, 1);
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
	for (size_t wanted = 64;;) {
		char *end = buffer_reserve(b, wanted);
		size_t room = b->capacity - b->size;
		va_list args;
		va_start(args, format);
		int length = vsnprintf(end, room, format, args);
		va_end(args);
		wanted = MAX(length, 0);
		if (wanted < room) {
			b->size += wanted;
			return;
		}
	}
}

void buffer_put_decimal(struct buffer *b, uint64_t value)
{
	size_t digits = 1;
	for (uint64_t limit = 10; value >= limit && digits < 20; limit *= 10)
		digits++;
	char *at = buffer_reserve(b, digits) + digits;
	b->size += digits;
	for (; value >= 10; value /= 10)
		*--at = (char)('0' + value % 10);
	at[-1] = (char)('0' + value);
}

void buffer_put_signed(struct buffer *b, int64_t value)
{
	if (value < 0)
		buffer_putc(b, '-');
	buffer_put_decimal(b, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buffer_put_utf8(struct buffer *b, uint32_t character)
{
	if (!character || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
		character = 0xfffd;
	unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	buffer_putc(b, (char)((more ? 0xff80 >> more : 0) | character >> 6 * more));
	while (more--)
		buffer_putc(b, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

void buffer_put_uleb(struct buffer *b, uint64_t value)
{
	char *end = uleb_put(buffer_reserve(b, LEB128_MAX_SIZE), value);
	b->size = end - b->data;
}

void buffer_put_sleb(struct buffer *b, int64_t value)
{
	char *end = sleb_put(buffer_reserve(b, LEB128_MAX_SIZE), value);
	b->size = end - b->data;
}
