#include "base/moment.h"

#include <math.h>

// Beyond this, nanoseconds do not fit in 63 bits.
#define LATEST_S 9e9
#define LONGEST_DURATION_NS 1e18

// Parses digits, with or without a fraction. Returns what follows, or NULL if there are none.
static const char *parse_seconds(const char *text, long double *ret)
{
	size_t length = strspn(text, "0123456789.");
	char *end;
	*ret = strtold(text, &end);
	return length && end == text + length && *ret < LATEST_S ? end : NULL;
}

// The length of the unit that `length` letters name, or 0.
static uint64_t unit_length_ns(const char *letters, size_t length)
{
	static const struct {
		const char *name;
		size_t shortest; // how many of its letters it needs
		uint64_t ns;
	} units[] = {
		{ "ns", 2, 1 },
		{ "us", 2, NS_PER_US },
		{ "ms", 2, NS_PER_MS },
		{ "seconds", 1, NS_PER_S },
		{ "minutes", 1, 60 * NS_PER_S },
		{ "hours", 1, 3600 * NS_PER_S },
		{ "days", 1, 86400 * NS_PER_S },
		{ "weeks", 1, 604800 * NS_PER_S },
	};
	array_for_each(unit, units) {
		if (length >= unit->shortest && strncmp(letters, unit->name, length) == 0)
			return unit->ns;
	}
	return 0;
}

// Sums the terms, such as "10m" or "2 hours ", that `text` starts with. Returns what follows them,
// or NULL if there is none.
static const char *parse_terms(const char *text, uint64_t default_unit_ns, long double *ret_ns)
{
	*ret_ns = 0;
	for (const char *rest = text;;) {
		char *end;
		double count = strtod(rest, &end);
		const char *letters = end + (*end == ' ');
		size_t length = strspn(letters, "abcdefghijklmnopqrstuvwxyz");
		uint64_t unit_ns =
			rest == text && !*end ? default_unit_ns : unit_length_ns(letters, length);
		if (end == rest || !unit_ns || !isfinite(count) || count < 0)
			return rest == text ? NULL : rest;
		*ret_ns += (long double)count * unit_ns;
		rest = letters + length + (letters[length] == ' ');
	}
}

bool duration_parse(const char *text, uint64_t default_unit_ns, uint64_t *ret_ns)
{
	long double ns;
	const char *rest = parse_terms(text, default_unit_ns, &ns);
	if (!rest || *rest || ns >= LONGEST_DURATION_NS)
		return false;
	*ret_ns = llroundl(ns);
	return true;
}

static bool parse_age(const char *text, uint64_t now_ns, uint64_t *ret)
{
	long double ns;
	const char *rest = parse_terms(text + (*text == '-'), 0, &ns);
	*ret = ns + 1 < now_ns ? now_ns - (uint64_t)roundl(ns) : 1;
	return rest && (!*rest || string_equal(rest, "ago"));
}

// Parses a date, a time of day, or both. `day` is the start of today, for a text without a date.
static bool parse_calendar(const char *text, struct tm day, uint64_t *ret)
{
	long double seconds = 0;
	struct tm read = day;
	const char *rest = strptime(text, "%Y-%m-%d", &read);
	if (rest) {
		day = read;
		text = rest + (*rest == ' ' || *rest == 'T');
	}
	if (!rest || (*rest && *rest != 'Z'))
		text = strptime(text, "%H:%M", &day);
	if (text && *text == ':')
		text = parse_seconds(text + 1, &seconds);
	if (!text || seconds >= 61 || (*text && !string_equal(text, "Z")))
		return false;
	int asked = day.tm_mday;
	time_t start = *text ? timegm(&day) : mktime(&day);
	*ret = start * NS_PER_S + llroundl(seconds * NS_PER_S);
	return start > 0 && start < (time_t)LATEST_S && day.tm_mday == asked;
}

bool moment_parse(const char *text, uint64_t now_ns, uint64_t *ret)
{
	struct tm day;
	localtime_r(&(time_t){ (time_t)(now_ns / NS_PER_S) }, &day);
	day = (struct tm){
		.tm_year = day.tm_year, .tm_mon = day.tm_mon, .tm_mday = day.tm_mday, .tm_isdst = -1
	};
	if (string_equal(text, "now")) {
		*ret = now_ns;
		return true;
	}
	if (string_equal(text, "today") || string_equal(text, "yesterday")) {
		day.tm_mday -= *text == 'y';
		*ret = mktime(&day) * NS_PER_S;
		return true;
	}
	if (*text != '@')
		return parse_age(text, now_ns, ret) || parse_calendar(text, day, ret);
	long double seconds;
	const char *end = parse_seconds(text + 1, &seconds);
	*ret = end ? MAX(llroundl(seconds * NS_PER_S), 1) : 0;
	return end && !*end;
}

struct moment_text moment_text(uint64_t moment_ns)
{
	struct moment_text made = { "" };
	struct tm local;
	if (localtime_r(&(time_t){ (time_t)(moment_ns / NS_PER_S) }, &local))
		strftime(made.text, sizeof(made.text), "%F %T", &local);
	return made;
}
