// What fills the middle of the screen. A page is what the user chose to see, and outlasts profiles;
// its content is made anew from each. Private to this folder.
#pragma once

#include "profile/sum/rows.h"
#include "view/annotate/layout.h"

enum page_kind {
	PAGE_LIST,
	PAGE_CALLS, // a function, between its callers and its callees
	PAGE_CODE,
	PAGE_OUTPUT,
	PAGE_FACTS,
	PAGE_KEYS,
};

// A hash that identifies a row's item across profiles, whereas an id is valid in only one. 0 is
// none.
typedef uint64_t identity;

struct top_page {
	enum page_kind kind;
	char *title; // owned and escaped
	size_t cursor, top; // lines; a page of text has no cursor
	identity selected; // what the cursor follows as the rows change places

	// For lists.
	enum row_kind by;
	char *filter; // owned; NULL for none
	enum row_kind within_kind;
	char *within; // owned or NULL: restricts this and later pages to an image or a task

	// For calls and code.
	identity subject;
	struct layout_options layout;
	size_t rank; // of the highlighted line, from 0 for the hottest
	bool has_scrolled; // to that line, or anywhere else
};

// A page has rows, or else lines of text. A row without a total is a heading among the others.
struct content {
	struct rows rows;
	size_t subject_row; // of a page of calls
	struct buffer text;
	VECTOR(size_t) starts; // of its lines
	layout_marks marks; // of code; the hottest first
};

void page_deinit(struct top_page *page);
void content_clear(struct content *content);

static inline size_t content_length(const struct content *content)
{
	return content->rows.count ?: content->starts.count;
}

static inline bool row_is_heading(const struct row *row)
{
	return !row->total.samples;
}

identity identity_of_item(const struct profile *profile, enum row_kind kind, uint32_t item);
// Unescaped.
const char *name_of_item(const struct profile *profile, enum row_kind kind, uint32_t item);

// These fill an empty content. Where there is nothing to show, it gets a line that says so.
void content_of_list(struct content *content, const struct top_page *page,
		     const struct profile *profile, bool by_total);
void content_of_calls(struct content *content, const struct top_page *page,
		      const struct profile *profile);
// The profile must have been loaded `per_instruction`.
void content_of_code(struct content *content, const struct top_page *page,
		     struct artifacts *artifacts, const struct screen *screen);
void content_of_output(struct content *content, struct span output);

// Call it once `text` is complete.
void content_find_lines(struct content *content);
void content_put_line(struct buffer *out, const struct content *content, size_t index);
