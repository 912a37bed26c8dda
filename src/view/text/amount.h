// An amount of a profile's measure, for people.
#pragma once

#include "base/clock.h"
#include "profile/profile.h"
#include "view/text/text.h"

// "340 ms", or "12,345" for a measure that is not time.
static inline struct phrase phrase_amount(const struct profile_facts *facts, uint64_t weight)
{
	if (!measure_is_time(&facts->measure))
		return phrase_count(weight);
	if (!weight || weight >= NS_PER_MS)
		return phrase_duration(weight);
	return phrase_printf("%.*f us", weight < 10000, (double)weight / 1000);
}

// Appends "340 ms" or "12,345 cycles".
static inline void amount_put(struct buffer *out, const struct profile_facts *facts,
			      uint64_t weight)
{
	buffer_puts(out, phrase_amount(facts, weight).text);
	if (!measure_is_time(&facts->measure))
		buffer_printf(out, " %s", facts->measure.unit_name);
}
