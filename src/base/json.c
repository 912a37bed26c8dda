#include "base/json.h"

#include <inttypes.h>

#include "base/escape.h"

void json_put_newline(struct json *json)
{
	buffer_putc(json->out, '\n');
	for (uint32_t rest = json->multiline; rest; rest &= rest - 1)
		buffer_puts(json->out, "  ");
}

void json_object(struct json *json, const char *key)
{
	json_next(json, key);
	json_put_open(json, '{');
}

void json_array(struct json *json, const char *key)
{
	json_next(json, key);
	json_put_open(json, '[');
}

void json_end(struct json *json)
{
	bool was_multiline = json->multiline & 1;
	json->multiline >>= 1;
	if (was_multiline)
		json_put_newline(json);
	buffer_putc(json->out, json->arrays & 1 ? ']' : '}');
	json->arrays >>= 1;
	json->has_items = true;
}

struct json json_start(struct buffer *out, enum json_layout layout)
{
	buffer_putc(out, '{');
	return (struct json){ out, layout == JSON_COMPACT, .multiline = layout == JSON_MULTILINE };
}

void json_finish(struct json *json)
{
	json_end(json);
	buffer_putc(json->out, '\n');
}

void json_put_bytes(struct buffer *out, const void *bytes, size_t size)
{
	json_put_quote(out);
	escape_json_bytes(out, bytes, size);
	json_put_quote(out);
}

void json_put_text(struct buffer *out, const char *text)
{
	if (text)
		json_put_bytes(out, text, strlen(text));
	else
		json_put_null(out);
}

void json_bool(struct json *json, const char *key, bool value)
{
	buffer_puts(json_next(json, key), value ? "true" : "false");
}

void json_percent(struct json *json, const char *key, double percent)
{
	buffer_printf(json_next(json, key), "%.4f", percent);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	buffer_printf(json_next(json, key), "\"0x%" PRIx64 "\"", address);
}
