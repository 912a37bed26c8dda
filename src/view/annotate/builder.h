// A listing while it is being made. Private to this folder.
#pragma once

#include "view/annotate/listing.h"

// Where a row is. Unlike a pointer, it stays valid while rows are added.
struct row_id {
	uint32_t part, row;
};

// What has been looked up for a place.
struct place_rows {
	bool has_line, has_instruction;
	struct row_id line, instruction;
};

struct listing_builder {
	struct listing *listing;
	const struct listing_request *request;
	struct place_resolver *resolver;
	struct profile *profile;
	size_t function_count; // the length of the request's `subjects`
	VECTOR(struct place_rows) by_place;
	// The values of these are indexes plus one.
	struct key_map ranges, files; // parts, by image and start, and by function and file
	struct key_map instructions, lines; // rows, by part and position
	struct key_map range_at; // a part, by the image and address of any of its instructions
	struct key_map calls; // by row and callee
	struct key_map open; // how often each sum is on the stack that is being visited
};

static inline bool builder_is_subject(const struct listing_builder *b, uint32_t function)
{
	const bool *subjects = b->request->subjects;
	return !subjects || (function < b->function_count && subjects[function]);
}

// The outermost level of a place that is in a subject, or 0.
static inline uint32_t builder_subject_level(const struct listing_builder *b, uint32_t place)
{
	uint32_t found = 0;
	for (; place; place = b->profile->places.items[place].outer) {
		if (builder_is_subject(b, b->profile->places.items[place].function))
			found = place;
	}
	return found;
}

// The row of the instruction at a place. The first lookup in a contiguous range of a function adds
// all the instructions of that range.
struct row_id builder_instruction(struct listing_builder *b, uint32_t place);
// False if no listed instruction holds `address`.
bool builder_find_instruction(const struct listing_builder *b, uint32_t image, uint64_t address,
			      struct row_id *ret);
