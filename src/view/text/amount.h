// An amount of a profile's event, for people.
#pragma once

#include <stdio.h>

#include "base/clock.h"
#include "profile/profile.h"
#include "view/text/text.h"

static inline bool amount_is_time(const struct profile_facts *facts)
{
	return string_equal(facts->event.unit, "nanoseconds");
}

// "340 ms", or "12,345" for an event that is not time.
static inline struct phrase phrase_amount(const struct profile_facts *facts, uint64_t weight)
{
	if (!amount_is_time(facts))
		return phrase_count(weight);
	if (!weight || weight >= NS_PER_MS)
		return phrase_duration(weight);
	struct phrase phrase;
	snprintf(phrase.text, sizeof(phrase.text), "%.*f us", weight < 10000,
		 (double)weight / 1000);
	return phrase;
}

// Appends "340 ms" or "12,345 cycles".
static inline void amount_put(struct buffer *out, const struct profile_facts *facts,
			      uint64_t weight)
{
	buffer_puts(out, phrase_amount(facts, weight).text);
	if (!amount_is_time(facts))
		buffer_printf(out, " %s", facts->event.unit);
}
