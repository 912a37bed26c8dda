// A trace of branches, a line for each, as text or JSON.
#pragma once

#include "profile/exact/branch_trace.h"
#include "view/text/fields.h"
#include "view/text/output.h"
#include "view/text/text.h"

struct branch_lines_style {
	bool json;
	struct screen screen; // for its colour: lines are never shortened
	uint64_t most; // branches to write
};

// Returns how many branches it wrote. It stops early if the output fails.
uint64_t branch_lines_write(struct output *out, struct branch_trace *trace,
			    const struct branch_lines_style *style);

// The names, address in the image and line of the place `id`, for the `end` "from" or "to".
void branch_end_put_fields(struct fields *fields, const char *end, const struct profile *profile,
			   uint32_t id);
