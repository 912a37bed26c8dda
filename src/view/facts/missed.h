// Describes what a profile lacks: what is missing, whether it matters, and what to do about it.
#pragma once

#include "base/json.h"
#include "profile/profile.h"

// Appends clauses, with "; " before each unless `out` still has the size `start`. They are about
// replaced samples, unseen CPU time, and thread time for which --wall has no stack.
void missed_put_time(struct buffer *out, const struct profile_facts *facts, size_t start);
// The same figures, as members of a JSON object.
void missed_put_json(struct json *json, const struct profile_facts *facts);

// Whether enough CPU time went unsampled to explain why there are no samples.
bool missed_explains_no_samples(const struct profile_facts *facts);

// Appends "; " unless `out` still has the size `start`. Returns `out`.
static inline struct buffer *next_clause(struct buffer *out, size_t start)
{
	if (out->size > start)
		buffer_puts(out, "; ");
	return out;
}
