// What other profilers' formats ask of a profile, and it does not hold in that form.
#pragma once

#include "profile/sum/resample.h"
#include "profile/sum/rows.h"

// Appends a function's name as escaped text, with what tells it from others of that name.
void foreign_put_name(struct buffer *out, const struct profile_function *function);

// An address in the instruction that a place is about: for a caller, the last byte of its call.
static inline uint64_t foreign_address(const struct profile_place *place)
{
	return place->address - (place->is_return && place->address);
}

// Whether a stack ends in a frame. The root of the truncated stacks is one too, with place 0.
static inline bool foreign_has_place(uint32_t stack)
{
	return stack >= CAPTURE_ROOT_LIMIT || stack == CAPTURE_ROOT_TRUNCATED;
}

// The row of the hottest program, or failing that of the hottest library. Its item is 0 if no file
// has samples. They are those that ran in it or, with `by_total`, that have it in their stack.
struct row foreign_main_image(const struct profile *profile, bool by_total);

// The lines above a report, to go in a format's comments. They are escaped; the caller frees them.
struct string_set foreign_comments(const struct profile *profile);

// Adds a clause to the remark of an export, which may have some already.
PRINTF(2) void foreign_remark(struct buffer *remark, const char *format, ...);

// For a format that counts samples: remarks on what a count is, unless it is a sample.
void foreign_remark_on_weights(struct buffer *remark, const struct resampled *resampled);

// For a format that cannot tell running from waiting: remarks if the samples are of both.
void foreign_remark_on_waiting(struct buffer *remark, const struct profile *profile);
