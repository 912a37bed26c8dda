// The columns of counts to the left of a listing's text. Private to this folder.
#pragma once

#include "view/annotate/listing.h"
#include "view/text/text.h"

struct gutter {
	const struct screen *screen;
	struct sum whole;
	const char *count_title;
	size_t count_width, taken_width; // the second is 0 without branches
	bool has_total;
	bool has_self; // false for system calls, where the count column shows the total
};

// Chooses the columns that these parts need.
struct gutter gutter_for(const struct screen *screen, const struct listing *listing,
			 const struct listing_parts *parts);
void gutter_put_titles(struct buffer *out, const struct gutter *gutter);
// For a NULL row, blanks.
void gutter_put(struct buffer *out, const struct gutter *gutter, const struct listing_row *row);
