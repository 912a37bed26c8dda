// Words for what a profile lacks: what is missing, whether it matters, and what to do about it.
#pragma once

#include "base/json.h"
#include "profile/profile.h"

// Appends clauses, with "; " before each unless `out` still has the size `start`. They are about
// replaced samples, unseen CPU time, and the threads' time that --wall has no stack for.
void missed_put_time(struct buffer *out, const struct profile_facts *facts, size_t start);
// The same figures, as members of a JSON object.
void missed_put_json(struct json *json, const struct profile_facts *facts);

// Whether so much CPU time went unseen that this is why there are no samples.
bool missed_explains_silence(const struct profile_facts *facts);

// Starts a clause. Returns `out`.
static inline struct buffer *next_clause(struct buffer *out, size_t start)
{
	if (out->size > start)
		buffer_puts(out, "; ");
	return out;
}
