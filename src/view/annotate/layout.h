// A listing as text for a terminal.
#pragma once

#include "view/annotate/listing.h"
#include "view/output.h"
#include "view/text.h"

struct layout_options {
	// With neither, the source if it is there, and else the instructions.
	bool source, assembly;
	bool all; // fold nothing
};

void layout_write(struct output *out, const struct screen *screen, const struct listing *listing,
		  struct layout_options options);
