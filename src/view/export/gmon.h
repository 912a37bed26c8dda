// gmon.out, which gprof reads beside one ELF file: a histogram of that file's addresses, and the
// calls between them.
#pragma once

#include "view/export/writer.h"

// For samples or exact counts. The latter must have been loaded `per_instruction`.
MUST_USE profile_writer gmon_write;

struct gmon_layout {
	uint32_t image;
	bool is_32_bit;
	bool prefers_seconds; // as the unit, if the samples are of a clock
	bool may_scale; // see resample()
};

// The same for an image of the caller's choice. Returns the samples that ran in it, and adds a
// notes if the counts were resampled.
struct sum gmon_put(struct output *out, const struct profile *profile, struct gmon_layout layout,
		    struct buffer *notes);
