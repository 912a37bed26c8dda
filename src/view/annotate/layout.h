// A listing as text for a terminal.
#pragma once

#include "view/annotate/listing.h"
#include "view/text/output.h"
#include "view/text/text.h"

// Where the line of a row with counts starts, in an output that `is_kept`.
struct layout_mark {
	size_t offset;
	struct sum total;
};

typedef VECTOR(struct layout_mark) layout_marks;

struct layout_options {
	// With neither, the source if it is there, and else the instructions.
	bool source, assembly;
	bool all; // fold nothing
	bool omits_facts; // the caller shows them
	layout_marks *marks; // if set, receives a mark for each row with counts
};

void layout_write(struct output *out, const struct screen *screen, const struct listing *listing,
		  struct layout_options options);
