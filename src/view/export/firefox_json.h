// The pieces of JSON that the Firefox Profiler's format is made of. A table is an object with a
// `length`, and an array of that length for each column.
#pragma once

#include "base/clock.h"
#include "view/text/output.h"

// Appends `,"name":[...]`, running the statement that follows to append each row's value to
// `(out)->text`. It streams.
#define firefox_column(out, name, row, length)                                 \
	for (size_t row = (buffer_puts(&(out)->text, ",\n\"" name "\":["), 0); \
	     firefox_next_row(out, row, length); row++)

static inline bool firefox_next_row(struct output *out, size_t row, size_t length)
{
	if (row == length)
		buffer_putc(&out->text, ']');
	else if (row)
		buffer_putc(&out->text, ',');
	return row < length && output_drain(out);
}

// Appends `"name":{"length":N`. The columns follow, and then the caller closes it.
static inline void firefox_open_table(struct output *out, const char *name, size_t length)
{
	buffer_printf(&out->text, ",\n\"%s\":{\"length\":%zu", name, length);
}

// Rows are numbered from 1 here, so that 0 can be none, and from 0 in the file.
static inline void firefox_put_row(struct buffer *out, uint32_t id)
{
	if (id)
		buffer_put_decimal(out, id - 1);
	else
		buffer_puts(out, "null");
}

// In milliseconds, exactly.
static inline void firefox_put_time(struct buffer *out, uint64_t time_ns)
{
	buffer_put_decimal(out, time_ns / NS_PER_MS);
	uint32_t rest = time_ns % NS_PER_MS;
	if (rest)
		buffer_putc(out, '.');
	for (; rest; rest = rest * 10 % NS_PER_MS)
		buffer_putc(out, (char)('0' + rest * 10 / NS_PER_MS));
}
