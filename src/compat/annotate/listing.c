#include "compat/annotate/listing.h"

#include <inttypes.h>

#include "base/escape.h"

#define COLUMN_WIDTH 16

void op_listing_put_counts(struct buffer *out, const struct annotation *annotation,
			   const struct op_counts *counts)
{
	// However wide, a count stays apart from the share before it.
	for (size_t i = 0; i < annotation->columns; i++)
		buffer_printf(out, i ? " %5" PRIu64 " %s" : "%6" PRIu64 " %s",
			      counts_get(counts, i),
			      counts_percent(counts, &annotation->whole, i).text);
}

void op_listing_put_gutter(struct buffer *out, const struct annotation *annotation,
			   const struct annotated_position *sampled)
{
	size_t end = out->size + COLUMN_WIDTH * annotation->columns - 1;
	if (sampled) {
		op_listing_put_counts(out, annotation, &sampled->counts);
		buffer_putc(out, ' ');
	}
	text_pad(out, end - MIN(end, out->size));
	buffer_putc(out, ':');
}

void op_listing_put_total(struct buffer *out, const struct annotation *annotation,
			  const struct annotated_symbol *symbol)
{
	buffer_puts(out, " /* ");
	escape_text(out, symbol->function.name);
	buffer_puts(out, " total: ");
	op_listing_put_counts(out, annotation, &symbol->total.counts);
	buffer_puts(out, " */");
}

struct span op_listing_put_text(struct buffer *out, const struct op_listing *listing,
				const struct source_text *text, uint64_t number)
{
	static const struct span newline = { (const uint8_t *)"\n", 1 };
	if (listing->is_for_terminal) {
		source_text_put_line(out, text, number);
		return newline;
	}
	struct span line = source_text_raw_line(text, number);
	size_t size = line.size;
	while (size && (line.data[size - 1] == '\n' || line.data[size - 1] == '\r'))
		size--;
	buffer_put(out, line.data, size);
	return size < line.size ? (struct span){ line.data + size, line.size - size } : newline;
}
