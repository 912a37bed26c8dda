// Which rows of a listing are worth showing: the hot ones, and a few around each.
#pragma once

#include "view/annotate/listing.h"

struct folding {
	const struct listing *listing;
	bool is_code, keeps_all;
	double hot_self, hot_total; // the share of the listing from which a row is hot
};

// The rows of a part as they are shown, which for source text includes lines without code.
struct shown_row {
	const struct listing_row *row; // NULL for such a line
	uint64_t position;
	bool is_kept;
};

struct shown_rows {
	struct shown_row *items; // a VECTOR
	size_t count, capacity;
};

// `parts` is the listing's lines or its code.
struct folding folding_for(const struct listing *listing, const struct listing_parts *parts,
			   bool keeps_all);
// Whether any of a part is kept.
bool folding_keeps(const struct folding *folding, const struct listing_part *part);
// The caller frees the vector.
struct shown_rows folding_rows(const struct folding *folding, const struct listing_part *part);
