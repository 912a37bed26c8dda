// The text that describes a comparison, in every format. The first profile is A, and the second B.
//
// Only the header is escaped.
#pragma once

#include "profile/diff/regression.h"
#include "view/text/text.h"

// "+340 ms"
struct phrase phrase_delta(const struct diff *diff, const struct change *change);
// "+12.5%", "new" or "gone"
struct phrase phrase_growth(const struct change *change);
// "slower", "fewer", "noise"
const char *diff_verdict_text(const struct diff *diff, enum verdict verdict);

void diff_put_function(struct buffer *out, const struct diff *diff, uint32_t function);
// "120 ms -> 240 ms (+100.0%)"
void diff_put_change(struct buffer *out, const struct diff *diff, const struct change *change);
void diff_put_regression(struct buffer *out, const struct diff *diff,
			 const struct regression *regression);

// Adds a sentence for each thing that could make the comparison mislead.
void diff_collect_warnings(const struct diff *diff, struct string_set *warnings);
// What was measured and missed on each side, any warnings, and how the whole changed.
void diff_put_header(struct buffer *out, const struct screen *screen, const struct diff *diff);
