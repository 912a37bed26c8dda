#include "base/moment.h"

#include <math.h>

#include "base/clock.h"

// Beyond this, nanoseconds do not fit in 63 bits.
#define LATEST_S 9e9

// Digits, with or without a fraction. NULL if there are none.
static const char *parse_seconds(const char *text, long double *ret)
{
	size_t length = strspn(text, "0123456789.");
	char *end;
	*ret = strtold(text, &end);
	return length && end == text + length && *ret < LATEST_S ? end : NULL;
}

// Adds a number and its unit, such as "10m" or "2 hours ", to `*seconds`. NULL if there is none.
static const char *parse_span(const char *text, long double *seconds)
{
	static const struct {
		const char *plural;
		unsigned seconds;
	} units[] = { { "seconds", 1 },
		      { "minutes", 60 },
		      { "hours", 3600 },
		      { "days", 86400 },
		      { "weeks", 604800 } };
	long double count;
	text = parse_seconds(text, &count);
	if (!text)
		return NULL;
	text += *text == ' ';
	size_t length = strcspn(text, " 0123456789");
	array_for_each(unit, units) {
		if (length && strncmp(text, unit->plural, length) == 0) {
			*seconds += count * unit->seconds;
			return text + length + (text[length] == ' ');
		}
	}
	return NULL;
}

static bool parse_age(const char *text, uint64_t now_ns, uint64_t *ret)
{
	long double seconds = 0;
	text += *text == '-';
	do
		text = parse_span(text, &seconds);
	while (text && *text && !string_equal(text, "ago"));
	*ret = seconds * NS_PER_S < now_ns ? now_ns - (uint64_t)(seconds * NS_PER_S) : 1;
	return text;
}

// Fills in the fields that `text` has. The rest of `day` says what today is.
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
