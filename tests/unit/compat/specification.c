// OProfile's profile specifications.
#include "compat/report/specification.h"

#include "../unit.h"

// `line` has a | between its words.
static struct error *parse(const char *line, struct specifications *ret)
{
	AUTO_FREE char *copy = xstrdup(line);
	struct words words = { 0 };
	for (char *rest = copy; rest;)
		vector_push(&words, strsep(&rest, "|"));
	struct error *err = specifications_parse(&words, ret);
	vector_free(&words);
	return err;
}

static void assert_term(const struct term *term, const char *expected)
{
	AUTO_BUFFER struct buffer values = { 0 };
	vector_for_each(value, term)
		buffer_printf(&values, "%s%s", values.size ? "|" : "", value->text);
	assert_string_equal(buffer_text(&values), expected);
}

TEST(each_word_goes_to_its_tag)
{
	AUTO(specifications_free) struct specifications parsed = { 0 };
	assert_ok(parse("./a,*b|image:c|image-exclude:d|lib-image:e|session:x\\,y,z|odd:name|"
			"archive:/old|archive:/a,b|unit-mask:0x41|cpu:0,010|tid:all|session:w",
			&parsed));
	const struct term *terms = parsed.items[0].terms;
	assert_int_equal(parsed.count, 1);
	assert_term(&terms[TAG_BARE], "./a|*b|odd:name");
	assert_term(&terms[TAG_IMAGE], "c");
	assert_term(&terms[TAG_IMAGE_EXCLUDE], "d");
	assert_term(&terms[TAG_LIB_IMAGE], "e");
	assert_term(&terms[TAG_SESSION], "x,y|z|w");
	assert_term(&terms[TAG_ARCHIVE], "/a,b");
	assert_true(term_allows(&terms[TAG_UNIT_MASK], 65));
	assert_true(term_allows(&terms[TAG_CPU], 8));
	assert_false(term_allows(&terms[TAG_CPU], 10));
	assert_true(term_allows(&terms[TAG_TID], 77));
	assert_true(term_allows(&terms[TAG_TGID], 77));
	assert_true(term_matches(&terms[TAG_BARE], "/lib/ab"));
	assert_true(term_matches(&terms[TAG_IMAGE], "/bin/c"));
	assert_false(term_matches(&terms[TAG_IMAGE], "/bin/cc"));
}

TEST(both_sides_of_a_difference_get_the_common_words)
{
	AUTO(specifications_free) struct specifications parsed = { 0 };
	assert_ok(parse("demo|{|session:old|}|{}|cpu:1", &parsed));
	assert_int_equal(parsed.count, 2);
	array_for_each(side, parsed.items) {
		assert_term(&side->terms[TAG_BARE], "demo");
		assert_term(&side->terms[TAG_CPU], "1");
		assert_term(&side->terms[TAG_SESSION], side == parsed.items ? "old" : "");
	}
}

TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "tid:x", "tid: takes numbers or `all`, not 'x'" },
		{ "cpu:-1", "not '-1'" },
		{ "count:99999999999999999999", "count: takes numbers" },
		{ "session:", "'session:' in the specification names nothing" },
		{ "archive:", "names nothing" },
		{ ",", "names nothing" },
		{ "{|a", "is not closed" },
		{ "{|a|}", "only one pair" },
		{ "{|{|}|}", "'{' is out of place" },
		{ "{|{}|}", "'{}' is out of place" },
		{ "a|}", "'}' is out of place" },
		{ "{}|{}|{}", "'{}' is out of place" },
	};
	array_for_each(c, cases) {
		AUTO(specifications_free) struct specifications parsed = { 0 };
		AUTO(error_cleanup) struct error *err = parse((*c)[0], &parsed);
		assert_non_null(strstr(err ? err->cause : "", (*c)[1]));
	}
}

TEST(any_words_give_an_error_or_values_that_are_not_empty)
{
	static const char *const pieces[] = { "|",  "|",    "|{|",	"|}|",	  "{}", ",",
					      "\\", "1",    "all",	" ",	  "[",	"\xff",
					      "a",  "tid:", "archive:", "image:", "*" };
	uint64_t seed = 4;
	size_t accepted = 0;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer line = { 0 };
		for (size_t count = random_below(&seed, 10); count; count--)
			buffer_puts(&line, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
		AUTO(specifications_free) struct specifications parsed = { 0 };
		AUTO(error_cleanup) struct error *err = parse(buffer_text(&line), &parsed);
		accepted += !err;
		for (size_t tag = 0; !err && tag < TAG_LIMIT; tag++) {
			const struct term *term = &parsed.items[parsed.count - 1].terms[tag];
			vector_for_each(value, term)
				assert_true(*value->text && term_matches(term, value->text));
		}
	}
	assert_in_range(accepted, 2000, 18000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_word_goes_to_its_tag),
		cmocka_unit_test(both_sides_of_a_difference_get_the_common_words),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(any_words_give_an_error_or_values_that_are_not_empty),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
