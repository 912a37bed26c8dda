#include "compat/report/xml_writer.h"

#include "base/escape.h"

void xml_put_text(struct buffer *out, const char *attribute, const char *text)
{
	buffer_printf(out, " %s=\"", attribute);
	escape_xml(out, text);
	buffer_putc(out, '"');
}

void xml_put_number(struct buffer *out, const char *attribute, uint64_t number)
{
	buffer_printf(out, " %s=\"", attribute);
	buffer_put_decimal(out, number);
	buffer_putc(out, '"');
}

void xml_put_count(const struct xml *xml, uint32_t column, uint64_t samples)
{
	if (xml->report->model->columns.count > 1)
		buffer_printf(xml->out, "<count class=\"c%u\"> ", column);
	else
		buffer_puts(xml->out, "<count> ");
	buffer_put_decimal(xml->out, samples);
	buffer_puts(xml->out, "</count>\n");
}

void xml_put_counts(const struct xml *xml, const struct op_counts *counts)
{
	if (counts->first)
		xml_put_count(xml, 0, counts->first);
	vector_for_each(cell, &counts->others)
		xml_put_count(xml, cell->column, cell->samples);
}
