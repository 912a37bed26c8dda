// Durations and times of day, as people write and read them. A moment is nanoseconds on the
// real-time clock, and is written in the local time zone.
#pragma once

#include "base/clock.h"
#include "base/util.h"

// Takes one or more numbers with units, such as "300ms", "1h30m" or "2.5 days". A unit is ns, us,
// ms, or the start of seconds, minutes, hours, days or weeks. A number alone is in
// `default_unit_ns`. It refuses durations of more than 31 years.
bool duration_parse(const char *text, uint64_t default_unit_ns, uint64_t *ret_ns);

// Takes "now", "today" and "yesterday"; an age, which is a duration with units, such as "90s",
// "2 hours ago" or "-1d"; a time today such as "14:30" or "14:30:05.25"; a date, with or without
// such a time, which may end in Z for UTC; and "@SECONDS" since 1970.
bool moment_parse(const char *text, uint64_t now_ns, uint64_t *ret);

struct moment_text {
	char text[32];
};

// "2030-01-31 14:30:05"
struct moment_text moment_text(uint64_t moment_ns);
