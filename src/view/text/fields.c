#include "view/text/fields.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"

static bool is_json(const struct fields *fields)
{
	return fields->syntax == FIELDS_JSON || fields->syntax == FIELDS_JSON_LINES;
}

bool fields_key(struct fields *fields, const char *key)
{
	bool has_items = fields->count++;
	if (is_json(fields)) {
		json_next(&(struct json){ fields->out, .has_items = has_items,
					  .multiline = fields->syntax == FIELDS_JSON_LINES },
			  key);
		return true;
	}
	if (has_items)
		buffer_putc(fields->out, ',');
	if (fields->syntax == FIELDS_CSV_HEADER)
		buffer_puts(fields->out, key);
	return fields->syntax == FIELDS_CSV;
}

void fields_text(struct fields *fields, const char *key, const char *text)
{
	if (!fields_key(fields, key))
		return;
	if (is_json(fields))
		json_put_text(fields->out, text);
	else
		escape_csv(fields->out, text ?: "");
}

void fields_number(struct fields *fields, const char *key, uint64_t number)
{
	if (fields_key(fields, key))
		buffer_put_decimal(fields->out, number);
}

void fields_percent(struct fields *fields, const char *key, double percent)
{
	if (fields_key(fields, key))
		buffer_printf(fields->out, "%.4f", percent);
}

void fields_address(struct fields *fields, const char *key, uint64_t address)
{
	char text[sizeof("0xffffffffffffffff")];
	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	fields_text(fields, key, text);
}
