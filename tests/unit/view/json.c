// The JSON writer's punctuation and layouts, and the rows that serve both JSON and CSV.
#include "base/json.h"

#include "../unit.h"
#include "view/text/fields.h"

static void put_nested(struct json *json)
{
	json_text(json, "a", "\"\xff");
	json_array(json, "b");
	json_int(json, NULL, -1);
	json_object(json, NULL);
	json_end(json);
	json_text(json, NULL, NULL);
	json_end(json);
	json_bool(json, "c", true);
	json_finish(json);
}

TEST(layouts_differ_only_in_whitespace)
{
	static const char *const expected[] = {
		[JSON_SPACED] = "{\"a\": \"\\\"\\\\xff\", \"b\": [-1, {}, null], \"c\": true}\n",
		[JSON_COMPACT] = "{\"a\":\"\\\"\\\\xff\",\"b\":[-1,{},null],\"c\":true}\n",
		[JSON_MULTILINE] =
			"{\n  \"a\": \"\\\"\\\\xff\",\n  \"b\": [-1, {}, null],\n  \"c\": true\n}\n",
	};
	for (size_t layout = 0; layout < ARRAY_LEN(expected); layout++) {
		AUTO_BUFFER struct buffer out = { 0 };
		struct json json = json_start(&out, layout);
		put_nested(&json);
		assert_string_equal(buffer_text(&out), expected[layout]);
	}
}

TEST(the_buffer_may_be_emptied_between_items)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct json json = json_start(&out, JSON_MULTILINE);
	json_array(&json, "rows");
	json_multiline(&json);
	json_uint(&json, NULL, 1);
	out.size = 0;
	json_address(&json, NULL, UINT64_MAX);
	json_end(&json);
	json_finish(&json);
	assert_string_equal(buffer_text(&out), ",\n    \"0xffffffffffffffff\"\n  ]\n}\n");
}

TEST(numbers_are_exact_around_each_power_of_ten)
{
	uint64_t power = 1;
	for (int digits = 1; digits <= 20; digits++, power *= 10) {
		const uint64_t numbers[] = { power - 1, power, UINT64_MAX };
		array_for_each(number, numbers) {
			AUTO_BUFFER struct buffer out = { 0 };
			AUTO_FREE char *expected = xasprintf("%ju", (uintmax_t)*number);
			buffer_put_decimal(&out, *number);
			assert_string_equal(buffer_text(&out), expected);
		}
	}
}

TEST(one_description_gives_json_csv_and_its_header)
{
	static const char *const expected[] = {
		[FIELDS_JSON] = "\"name\": \"a,b\", \"file\": null, \"count\": 3",
		[FIELDS_CSV] = "\"a,b\",,3",
		[FIELDS_CSV_HEADER] = "name,file,count",
	};
	const enum fields_syntax syntaxes[] = { FIELDS_JSON, FIELDS_CSV, FIELDS_CSV_HEADER };
	array_for_each(syntax, syntaxes) {
		AUTO_BUFFER struct buffer out = { 0 };
		struct fields fields = { &out, *syntax };
		fields_text(&fields, "name", "a,b");
		fields_text(&fields, "file", NULL);
		fields_number(&fields, "count", 3);
		assert_string_equal(buffer_text(&out), expected[*syntax]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layouts_differ_only_in_whitespace),
		cmocka_unit_test(the_buffer_may_be_emptied_between_items),
		cmocka_unit_test(numbers_are_exact_around_each_power_of_ten),
		cmocka_unit_test(one_description_gives_json_csv_and_its_header),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
