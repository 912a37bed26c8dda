// Writes JSON as a stream, by appending to a buffer. The writer supplies all the punctuation. It
// never reads the buffer, so the caller may empty that between calls. Use it from one thread.
//
//	struct json json = json_start(out, JSON_SPACED);
//	json_text(&json, "name", "main");
//	json_array(&json, "lines");
//	json_uint(&json, NULL, 12);
//	json_end(&json);
//	json_finish(&json); // {"name": "main", "lines": [12]}
//
// `key` is NULL for an item of an array. Keys are not escaped, so one that comes from a user or a
// target must have been through escape_json_bytes(). Containers nest at most 32 deep.
#pragma once

#include "base/buffer.h"

enum json_layout {
	JSON_SPACED, // {"a": 1, "b": 2}
	JSON_COMPACT, // {"a":1,"b":2}
	JSON_MULTILINE, // spaced, with a line for each member of the outermost object
};

// Zeroed but for `out`, it is ready to write one spaced value, whose key is NULL.
struct json {
	struct buffer *out; // borrowed
	bool is_compact;
	bool has_items; // the innermost container is not empty
	// A bit for each open container, of which the lowest is for the innermost.
	uint32_t arrays, multiline;
};

// Opens the outermost object.
struct json json_start(struct buffer *out, enum json_layout layout);
// Closes the outermost object, and ends the line.
void json_finish(struct json *json);

// These open a container, which json_end() closes.
void json_object(struct json *json, const char *key);
void json_array(struct json *json, const char *key);
void json_end(struct json *json);
// Gives each item of the container that has just been opened an indented line of its own. The
// layout must not be compact.
static inline void json_multiline(struct json *json)
{
	json->multiline |= 1;
}

void json_bool(struct json *json, const char *key, bool value);
// With four decimals.
void json_percent(struct json *json, const char *key, double percent);
// A hexadecimal string, since many readers would lose the low bits of so large a number.
void json_address(struct json *json, const char *key, uint64_t address);

// For json_next() alone.
void json_put_newline(struct json *json);

// As json_next(), for the key that is `key` followed by `suffix`. It is inlined, so that a constant
// key is copied without a call.
static ALWAYS_INLINE struct buffer *json_next_suffixed(struct json *json, const char *key,
						       const char *suffix)
{
	struct buffer *out = json->out;
	if (json->has_items)
		buffer_putc(out, ',');
	if (!json->is_compact && (json->multiline & 1))
		json_put_newline(json);
	else if (!json->is_compact && json->has_items)
		buffer_putc(out, ' ');
	json->has_items = true;
	if (key) {
		size_t key_size = strlen(key), suffix_size = strlen(suffix);
		char *to = buffer_reserve(out, key_size + suffix_size + strlen("\"\": "));
		*to++ = '"';
		to = mempcpy(mempcpy(to, key, key_size), suffix, suffix_size);
		to = mempcpy(to, "\": ", 3);
		out->size = to - out->data - json->is_compact;
	}
	return out;
}

// Starts a member or an item, and returns the buffer. The caller appends exactly one value: a
// number, text that another writer has made, or what one of the json_put functions writes.
static ALWAYS_INLINE struct buffer *json_next(struct json *json, const char *key)
{
	return json_next_suffixed(json, key, "");
}

// Opens an object with '{' or an array with '['.
static inline void json_put_open(struct json *json, char bracket)
{
	buffer_putc(json->out, bracket);
	json->arrays = json->arrays << 1 | (bracket == '[');
	json->multiline <<= 1;
	json->has_items = false;
}

void json_put_bytes(struct buffer *out, const void *bytes, size_t size);

// Goes before and after a string that the caller appends in parts, and that needs no escaping.
static inline void json_put_quote(struct buffer *out)
{
	buffer_putc(out, '"');
}

static inline void json_put_null(struct buffer *out)
{
	buffer_puts(out, "null");
}

// Any bytes; see escape_json_bytes(). NULL becomes null.
void json_put_text(struct buffer *out, const char *text);

static inline void json_text(struct json *json, const char *key, const char *text)
{
	json_put_text(json_next(json, key), text);
}

static inline void json_null(struct json *json, const char *key)
{
	json_put_null(json_next(json, key));
}

static inline void json_uint(struct json *json, const char *key, uint64_t number)
{
	buffer_put_decimal(json_next(json, key), number);
}

static inline void json_int(struct json *json, const char *key, int64_t number)
{
	buffer_put_signed(json_next(json, key), number);
}
