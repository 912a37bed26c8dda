// Times of day, as people write and read them, in the local time zone. A moment is nanoseconds on
// the real-time clock.
#pragma once

#include "base/util.h"

// Takes "now", "today" and "yesterday"; an age such as "90s", "10m", "2 hours ago" or "-1d"; a time
// today such as "14:30" or "14:30:05.25"; a date, with or without such a time, which may end in Z
// for UTC; and "@SECONDS" since 1970.
bool moment_parse(const char *text, uint64_t now_ns, uint64_t *ret);

struct moment_text {
	char text[32];
};

// "2030-01-31 14:30:05"
struct moment_text moment_text(uint64_t moment_ns);
