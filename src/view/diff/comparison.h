// The ways to write out the difference between two profiles.
#pragma once

#include "profile/diff/gate.h"
#include "view/text/output.h"
#include "view/text/text.h"

struct comparison {
	const struct diff *diff;
	const struct diff_rows *rows;
	const uint32_t *order; // the rows to list
	size_t count;
	size_t limit; // the most rows to list; 0 for the format's own choice
	bool by_total; // a table is about Total, and not Self
	struct screen screen;
	const struct gate *gate; // NULL without --fail-above
};

void comparison_write_text(struct output *out, const struct comparison *comparison);
void comparison_write_json(struct output *out, const struct comparison *comparison);
void comparison_write_csv(struct output *out, const struct comparison *comparison);
// A differential flame graph. The rows must be of stacks.
void comparison_write_svg(struct output *out, const struct comparison *comparison);
