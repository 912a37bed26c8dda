// The heading and the warnings above a listing. Private to this folder.
#pragma once

#include "view/annotate/listing.h"
#include "view/text/text.h"

// A function's name, escaped, and shortened to leave room on its line.
void heading_put_name(struct buffer *out, const struct screen *screen, const char *name,
		      const char *language);
// Names the functions, with their shares.
void heading_put_subjects(struct buffer *out, const struct screen *screen,
			  const struct listing *listing);

// These add a warning, unless it is there already, on why a part's binary or a source file cannot
// be shown.
void heading_add_binary(struct string_set *warnings, const struct listing *listing,
			const struct listing_part *part);
void heading_add_source(struct string_set *warnings, const struct source_artifact *source);
// The same for a part whose code has no lines.
void heading_add_lineless(struct string_set *warnings, const struct listing *listing,
			  const struct listing_part *part);
