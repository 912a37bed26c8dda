// Files of settings.
#include "session/settings.h"

#include "../unit.h"

TEST(any_value_on_one_line_reads_back)
{
	static const char letters[] = "a =#\"'\t\\\xc2\xa0";
	for (uint64_t seed = 1, round = 0; round < 5000; round++) {
		char value[6] = "";
		for (size_t i = random_below(&seed, sizeof(value)); i--;)
			value[i] = letters[random_below(&seed, strlen(letters))];
		AUTO(settings_free) struct settings_file written = { 0 };
		AUTO(settings_free) struct settings_file read = { 0 };
		AUTO_BUFFER struct buffer text = { 0 };
		settings_set(&written, "gone", value);
		settings_set(&written, "name", value);
		settings_set(&written, "gone", NULL);
		settings_put(&text, &written);
		buffer_text(&text);
		assert_ok(settings_parse(&read, text.data, "test"));
		assert_string_equal(settings_get(&read, "name"), value);
		assert_null(settings_get(&read, "gone"));
	}
}

TEST(comments_survive_a_change)
{
	char stored[] = "# ours\n\nA=1 # why\n# old\nB=2\nC=\"x \" # too\n# the end\n";
	AUTO(settings_free) struct settings_file read = { 0 };
	AUTO(settings_free) struct settings_file changed = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	assert_ok(settings_parse(&read, stored, "test"));
	settings_merge(&changed, &read);
	settings_set(&changed, "A", "3");
	settings_set(&changed, "B", NULL);
	settings_put(&text, &changed);
	assert_string_equal(buffer_text(&text),
			    "# ours\n\nA=3 # why\n# old\nC=\"x \" # too\n# the end\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_value_on_one_line_reads_back),
		cmocka_unit_test(comments_survive_a_change),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
