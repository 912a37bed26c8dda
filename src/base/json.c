#include "base/json.h"

#include <inttypes.h>

#include "base/escape.h"

static void start_line(struct json *json)
{
	buffer_putc(json->out, '\n');
	for (uint32_t rest = json->multiline; rest; rest &= rest - 1)
		buffer_puts(json->out, "  ");
}

struct buffer *json_next_suffixed(struct json *json, const char *key, const char *suffix)
{
	size_t key_size = key ? strlen(key) : 0, suffix_size = suffix ? strlen(suffix) : 0;
	struct buffer *out = json->out;
	bool needs_space = json->has_items && !json->is_compact;
	if (json->has_items)
		buffer_putc(out, ',');
	json->has_items = true;
	if (unlikely(json->multiline & 1))
		start_line(json);
	else if (needs_space)
		buffer_putc(out, ' ');
	if (!key)
		return out;

	char *to = buffer_reserve(out, key_size + suffix_size + strlen("\"\": "));
	*to++ = '"';
	to = mempcpy(to, key, key_size);
	if (suffix)
		to = mempcpy(to, suffix, suffix_size);
	to = mempcpy(to, "\": ", 3);
	out->size = to - out->data - json->is_compact;
	return out;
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
		start_line(json);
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

void json_text(struct json *json, const char *key, const char *text)
{
	if (text)
		json_put_bytes(json_next(json, key), text, strlen(text));
	else
		json_null(json, key);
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
