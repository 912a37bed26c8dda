// Helpers that the export formats share.
#pragma once

#include "profile/sum/resample.h"
#include "profile/sum/rows.h"

// Appends a function's name as escaped text, with its qualifier if another function has the same
// name.
void export_put_name(struct buffer *out, const struct profile_function *function);

// An address in the instruction that a place is about: for a caller, the last byte of its call.
static inline uint64_t export_address(const struct profile_place *place)
{
	return place->address - (place->is_return && place->address);
}

// Whether a stack ends in a frame. The root of the truncated stacks is one too, with place 0.
static inline bool export_has_place(uint32_t stack)
{
	return stack >= CAPTURE_ROOT_LIMIT || stack == CAPTURE_ROOT_TRUNCATED;
}

// The row of the hottest program, or failing that of the hottest library. Its item is 0 if no file
// has samples. Images are ranked by Self or, with `by_total`, by Total.
struct row export_main_image(const struct profile *profile, bool by_total);

// The lines above a report, to go in a format's comments. They are escaped; the caller frees them.
struct string_set export_header_lines(const struct profile *profile);

void export_put_gzipped(struct buffer *out, const struct buffer *plain, int level);

// Adds a clause to the notes of an export, after "; " unless it is the first.
PRINTF(2) void export_note(struct buffer *notes, const char *format, ...);

// For a format that counts samples: notes what the counts mean, if they were resampled.
void export_note_weights(struct buffer *notes, const struct resampled *resampled);

// For a format that cannot tell running from waiting: adds a note if there are both kinds of
// sample.
void export_note_waiting(struct buffer *notes, const struct profile *profile);
