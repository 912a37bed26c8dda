// Shortening, wrapping and phrases.
#include "view/text/text.h"

#include "../unit.h"
#include "base/escape.h"

static const struct screen ascii = { .width = 40 }, unicode = { .width = 40, .unicode = true };

TEST(a_name_loses_its_least_useful_part_first)
{
	static const char name[] = "db::Table<std::string, int>::insert(Row const&)";
	static const struct {
		size_t width;
		const char *text;
	} cases[] = {
		{ 47, name },
		{ 46, "db::Table<..>::insert(Row const&)" },
		{ 32, "db::Table<..>::insert(..)" },
		{ 24, "db::Table::insert" },
		{ 16, "..::insert" },
	};
	array_for_each(c, cases) {
		AUTO_BUFFER struct buffer out = { 0 };
		text_fit_name(&out, &ascii, name, c->width);
		assert_string_equal(buffer_text(&out), c->text);
	}
}

TEST(a_combining_mark_takes_no_column_and_stays_with_its_letter)
{
	assert_int_equal(text_width("e\u0301\u304b\u3099\ufe0f"), 3);
	assert_int_equal(text_width("\uff76\ufb01\U0001d465"), 3);
	AUTO_BUFFER struct buffer out = { 0 };
	text_fit(&out, &ascii, "a\u0301b\u0301c\u0301d\u0301e\u0301", 4);
	assert_string_equal(buffer_text(&out), "a\u0301..e\u0301");
}

static void random_text(struct buffer *out, uint64_t *seed)
{
	static const char *const pieces[] = { "a",	"word",	  " ",		"::",
					      "<",	">",	  "(",		")",
					      "\u00e9", "\u6f22", "\U0001f600", "e\u0301" };
	for (size_t left = random_below(seed, 60); left; left--)
		buffer_puts(out, pieces[random_below(seed, ARRAY_LEN(pieces))]);
}

static void assert_whole_characters(const char *text)
{
	AUTO_BUFFER struct buffer escaped = { 0 };
	escape_text(&escaped, text);
	assert_string_equal(buffer_text(&escaped), text);
}

TEST(shortened_text_fits_and_splits_no_character)
{
	typeof(text_fit) *const ways[] = { text_fit, text_fit_start, text_fit_name };
	uint64_t seed = 1;
	for (int round = 0; round < 10000; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		AUTO_BUFFER struct buffer out = { 0 };
		random_text(&text, &seed);
		size_t width = random_below(&seed, 80);
		ways[round % ARRAY_LEN(ways)](&out, round & 2 ? &ascii : &unicode,
					      buffer_text(&text), width);
		assert_true(text_width(buffer_text(&out)) <= width);
		assert_whole_characters(out.data);
		if (text_width(text.data) <= width)
			assert_string_equal(out.data, text.data);
	}
}

static size_t count_ink(const char *text)
{
	size_t count = 0;
	for (; *text; text++)
		count += *text != ' ' && *text != '\n';
	return count;
}

TEST(a_paragraph_fits_and_loses_nothing)
{
	uint64_t seed = 2;
	for (int round = 0; round < 3000; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		AUTO_BUFFER struct buffer out = { 0 };
		random_text(&text, &seed);
		text_paragraph(&out, &ascii, "Note  ", STYLE_BOLD, buffer_text(&text));
		assert_int_equal(count_ink(buffer_text(&out)),
				 strlen("Note") + count_ink(text.data));
		for (char *rest = out.data, *line; (line = strsep(&rest, "\n"));) {
			assert_true(text_width(line) <= ascii.width);
			assert_whole_characters(line);
		}
	}
}

TEST(phrases_read_well_at_their_edges)
{
	assert_string_equal(phrase_count(999).text, "999");
	assert_string_equal(phrase_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(phrase_counted(1, "process").text, "1 process");
	assert_string_equal(phrase_counted(1000, "process").text, "1,000 processes");
	assert_string_equal(phrase_duration(1500000).text, "1.5 ms");
	assert_string_equal(phrase_duration(340000000).text, "340 ms");
	assert_string_equal(phrase_duration(2014000000).text, "2.01 s");
	assert_string_equal(phrase_percent(0).text, "0.0%");
	assert_string_equal(phrase_percent(0.001).text, "<0.1%");
	assert_string_equal(phrase_percent(99.999).text, "99.9%");
	assert_string_equal(phrase_percent(100).text, "100.0%");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_loses_its_least_useful_part_first),
		cmocka_unit_test(a_combining_mark_takes_no_column_and_stays_with_its_letter),
		cmocka_unit_test(shortened_text_fits_and_splits_no_character),
		cmocka_unit_test(a_paragraph_fits_and_loses_nothing),
		cmocka_unit_test(phrases_read_well_at_their_edges),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
