// A file of NAME=VALUE lines, in which settings are kept between runs. People may edit it: blank
// lines, spaces around either part, any line ending and a byte order mark do no harm. Comments,
// quotes and `export` are as in a shell, but nothing is expanded. Comments are written back.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define SETTINGS_REMEDY "correct that file, or remove it"

struct setting {
	char *name, *value; // owned
	struct buffer lines_before; // the blank and comment lines above it
	struct buffer comment; // at the end of its own line
};

// Zeroed, it is empty.
struct settings_file {
	struct setting *items; // a VECTOR
	size_t count, capacity;
	struct buffer lines_after; // the blank and comment lines after the last setting
};

void settings_free(struct settings_file *settings);

// The value, which lasts until that setting changes; or NULL.
const char *settings_get(const struct settings_file *settings, const char *name);
// The same as a number; 0 if there is none.
uint64_t settings_number(const struct settings_file *settings, const char *name);
// A `value` of NULL removes the setting.
void settings_set(struct settings_file *settings, const char *name, const char *value);
void settings_set_number(struct settings_file *settings, const char *name, uint64_t value);
// Sets all that `more` has.
void settings_merge(struct settings_file *settings, const struct settings_file *more);

// Adds the lines of `text`, which it cuts up. `origin` is for messages.
MUST_USE struct error *settings_parse(struct settings_file *settings, char *text,
				      const char *origin);
void settings_put(struct buffer *out, const struct settings_file *settings);

// A file that does not exist adds nothing.
MUST_USE struct error *settings_load(struct settings_file *settings, const char *path);
// Replaces the file in one step, with one that is private.
MUST_USE struct error *settings_save(const struct settings_file *settings, const char *path);
