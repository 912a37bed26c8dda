// What all the threads of a Firefox profile share: categories, libraries, strings, functions and
// stacks. A frame's index in `struct tracks` is also its index in the tables of functions, frames
// and strings.
#pragma once

#include "base/json.h"
#include "view/export/tracks.h"
#include "view/text/output.h"

enum firefox_category {
	FIREFOX_OTHER,
	FIREFOX_PROGRAM,
	FIREFOX_LIBRARY,
	FIREFOX_GENERATED,
	FIREFOX_KERNEL,
	FIREFOX_WAITING,
};

struct firefox_writer {
	struct output *out;
	struct json json;
	const struct tracks *tracks;
};

// Adds a member to `meta`.
void firefox_put_categories(struct firefox_writer *w);
// Adds members to the profile.
void firefox_put_tables(struct firefox_writer *w);

// A table is an object with a `length`, and an array of that length for each column. The caller
// closes it.
void firefox_open_table(struct firefox_writer *w, const char *name, size_t length);

// Writes an array, running the statement that follows to add the item of each row. It streams.
#define firefox_column(w, name, row, length) \
	for (size_t row = (json_array(&(w)->json, name), 0); firefox_has_row(w, row, length); row++)

static inline bool firefox_has_row(struct firefox_writer *w, size_t row, size_t length)
{
	if (row < length && output_drain(w->out))
		return true;
	json_end(&w->json);
	return false;
}

// Rows are numbered from 1 in sonde, so that 0 can mean none, and from 0 in the file.
static inline void firefox_put_row(struct json *json, const char *key, uint32_t id)
{
	if (id)
		json_uint(json, key, id - 1);
	else
		json_null(json, key);
}
