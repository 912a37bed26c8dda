#include "runtime/python/lines.h"

#define CODE_UNIT 2 // bytes

// The kinds of entry in LINES_LOCATIONS. Lower ones stay on the same line, and have a byte of
// columns.
enum {
	LOCATION_ONE_LINE = 10, // this and the next two advance by 0 to 2, and have two such bytes
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG,
	LOCATION_NONE,
};

struct line_decoder {
	line_table table;
	struct reader input;
	uint32_t offset, line;
};

static void add_range(struct line_decoder *decoder, uint32_t size, uint32_t line)
{
	if (!size || decoder->input.overrun)
		return;
	decoder->offset += MIN(size, UINT32_MAX - decoder->offset);
	line = line <= INT32_MAX ? line : 0;
	if (decoder->table.count && vector_last(&decoder->table)->line == line)
		vector_last(&decoder->table)->end = decoder->offset;
	else
		vector_push(&decoder->table, (struct line_range){ decoder->offset, line });
}

static void decode_lnotab(struct line_decoder *decoder)
{
	add_range(decoder, reader_u8(&decoder->input), decoder->line);
	decoder->line += (int8_t)reader_u8(&decoder->input);
}

static void decode_range(struct line_decoder *decoder)
{
	uint8_t size = reader_u8(&decoder->input);
	int8_t change = (int8_t)reader_u8(&decoder->input);
	decoder->line += change == INT8_MIN ? 0 : change;
	add_range(decoder, size, change == INT8_MIN ? 0 : decoder->line);
}

// Six bits to a byte, the lowest first. The sign is the lowest bit of all.
static uint32_t read_signed_varint(struct reader *r)
{
	uint32_t value = 0;
	for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
		byte = reader_u8(r);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

// Only an entry's first byte has its top bit set, so the columns need no decoding.
static void decode_location(struct line_decoder *decoder)
{
	struct reader *r = &decoder->input;
	uint8_t first = reader_u8(r), kind = first >> 3 & 0xf;
	if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
		decoder->line += read_signed_varint(r);
	else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
		decoder->line += kind - LOCATION_ONE_LINE;
	add_range(decoder, ((first & 7) + 1) * CODE_UNIT,
		  kind == LOCATION_NONE ? 0 : decoder->line);
	while (r->left && !r->overrun && !(*r->pos & 0x80))
		reader_skip(r, 1);
}

line_table line_table_decode(struct span bytes, enum line_format format, int32_t first_line)
{
	static void (*const decoders[])(struct line_decoder *) = {
		[LINES_LNOTAB] = decode_lnotab,
		[LINES_RANGES] = decode_range,
		[LINES_LOCATIONS] = decode_location,
	};
	struct line_decoder decoder = { .input = reader_at(bytes, 0), .line = first_line };
	while (decoder.input.left && !decoder.input.overrun)
		decoders[format](&decoder);
	if (format == LINES_LNOTAB) // its last line goes on to the end
		add_range(&decoder, UINT32_MAX, decoder.line);
	return decoder.table;
}

uint32_t line_table_find(const line_table *table, uint32_t offset)
{
	size_t index = partition_point(i, table->count, table->items[i].end <= offset);
	return index < table->count ? table->items[index].line : 0;
}
