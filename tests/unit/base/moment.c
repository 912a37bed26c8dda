// Durations and times of day as people write them, in a zone that has summer time.
#include "base/moment.h"

#include "../unit.h"

#define HOUR (3600 * NS_PER_S)
// 2030-03-31 12:00:00 UTC: 14:00 in a zone whose clocks went forward that night.
#define NOON (1901188800 * NS_PER_S)

static void enter_zone(void)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
}

TEST(each_form_gives_its_moment)
{
	static const struct {
		const char *text;
		uint64_t moment_ns;
	} cases[] = {
		{ "now", NOON },
		{ "90s", NOON - 90 * NS_PER_S },
		{ "30m", NOON - HOUR / 2 },
		{ "30min", NOON - HOUR / 2 },
		{ "-1.5h", NOON - 3 * HOUR / 2 },
		{ "500ms", NOON - NS_PER_S / 2 },
		{ "1000 weeks", NOON - 168000 * HOUR },
		{ "5000 weeks", 1 },
		{ "1h30m", NOON - 3 * HOUR / 2 },
		{ "2 days ago", NOON - 48 * HOUR },
		{ "today", NOON - 13 * HOUR },
		{ "yesterday", NOON - 37 * HOUR },
		{ "14:00", NOON },
		{ "14:00:01.25", NOON + 1250 * NS_PER_MS },
		{ "2030-03-31", NOON - 13 * HOUR },
		{ "2030-03-30 13:00", NOON - 24 * HOUR },
		{ "2030-03-31T12:00:00Z", NOON },
		{ "@1901188800.5", NOON + 500 * NS_PER_MS },
	};
	enter_zone();
	array_for_each(each, cases) {
		uint64_t moment_ns = 0;
		assert_true(moment_parse(each->text, NOON, &moment_ns));
		assert_int_equal(moment_ns, each->moment_ns);
	}
}

TEST(anything_else_is_refused)
{
	static const char *const texts[] = { "",	   "10",	  "m",		"10x",
					     "1h30",	   "10m later",	  "25:00",	"14:00:99",
					     "2030-02-30", "2030-03-31 ", "9999-01-01", "@",
					     "@-1",	   "@nan" };
	array_for_each(text, texts)
		assert_false(moment_parse(*text, NOON, &(uint64_t){ 0 }));
}

TEST(a_duration_has_the_default_unit_only_if_it_names_none)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "0", 0 },
		{ "10", 10 * NS_PER_MS },
		{ "0.3", 300 * NS_PER_US },
		{ "7ns", 7 },
		{ "1e3us", NS_PER_MS },
		{ "300ms", 300 * NS_PER_MS },
		{ "0.3s", 300 * NS_PER_MS },
		{ "1m", HOUR / 60 },
		{ "1h30m", 3 * HOUR / 2 },
		{ "1 hour 30 min", 3 * HOUR / 2 },
		{ "2d", 48 * HOUR },
		{ "1w", 168 * HOUR },
	};
	array_for_each(each, cases) {
		uint64_t ns = 1;
		assert_true(duration_parse(each->text, NS_PER_MS, &ns));
		assert_int_equal(ns, each->ns);
	}
}

TEST(a_bad_duration_is_refused)
{
	static const char *const texts[] = { "",     "s",    "-1",     "-1s",	"1h-5m",
					     "1h30", "10 ",  "1n",     "1mss",	"nan",
					     "infs", "1e30", "40000d", "1h ago" };
	array_for_each(text, texts)
		assert_false(duration_parse(*text, NS_PER_S, &(uint64_t){ 0 }));
}

TEST(what_is_shown_reads_back)
{
	enter_zone();
	for (uint64_t seed = 1, round = 0; round < 1000; round++) {
		uint64_t moment_ns = (1 + random_below(&seed, 1 << 30)) * 4 * NS_PER_S, read_ns;
		assert_true(moment_parse(moment_text(moment_ns).text, NOON, &read_ns));
		// One hour of each autumn happens twice.
		assert_string_equal(moment_text(read_ns).text, moment_text(moment_ns).text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_gives_its_moment),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(a_duration_has_the_default_unit_only_if_it_names_none),
		cmocka_unit_test(a_bad_duration_is_refused),
		cmocka_unit_test(what_is_shown_reads_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
