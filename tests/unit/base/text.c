// Text that people see: escaped names, suggestions and error messages.
#include <locale.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

#include "../unit.h"
#include "base/build_id.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/json.h"
#include "base/nearest.h"

typedef void escaper(struct buffer *out, const char *text);

TEST(each_kind_of_output_has_its_escapes)
{
	static const struct {
		escaper *escape;
		const char *text, *expected;
	} rows[] = {
		{ escape_text, "größe<😀>", "größe<😀>" },
		{ escape_text, "\x1b[2J\n", "\\x1b[2J\\x0a" },
		{ escape_text, "\xc2\x9b", "\\xc2\\x9b" }, // CSI
		{ escape_text, "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, // line separator
		{ escape_text, "\xc0\xaf", "\\xc0\\xaf" }, // overlong
		{ escape_text, "\xed\xa0\x80", "\\xed\\xa0\\x80" }, // surrogate
		{ escape_text, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, // beyond Unicode
		{ escape_text, "x\xe2\x82", "x\\xe2\\x82" }, // cut short, as a thread's name can be
		{ json_put_text, "\"\\\né\xff", "\"\\\"\\\\\\né\\\\xff\"" },
		{ json_put_text, "\xc0\x80", "\"\\\\xc0\\\\x80\"" }, // an overlong NUL
		{ escape_csv, "", "" },
		{ escape_csv, "f(a, \"b\")", "\"f(a, \"\"b\"\")\"" },
		{ escape_csv, "=1+1", "'=1+1" },
		{ escape_shell, "--by=a/b.c", "--by=a/b.c" },
		{ escape_shell, "", "''" },
		{ escape_shell, "it's", "'it'\\''s'" },
	};
	array_for_each(row, rows) {
		AUTO_BUFFER struct buffer out = { 0 };
		row->escape(&out, row->text);
		assert_string_equal(buffer_text(&out), row->expected);
	}
}

static char *random_bytes(uint64_t *seed)
{
	size_t length = random_below(seed, 12);
	char *text = xcalloc(length + 1, 1);
	for (size_t i = 0; i < length; i++)
		text[i] = (char)(1 + random_below(seed, 255));
	return text;
}

TEST(any_bytes_become_utf8_without_control_characters)
{
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		skip();
	escaper *const escapers[] = { escape_text, json_put_text, escape_csv };
	uint64_t seed = 1;
	for (int round = 0; round < 30000; round++) {
		AUTO_FREE char *text = random_bytes(&seed);
		AUTO_BUFFER struct buffer out = { 0 };
		escapers[round % ARRAY_LEN(escapers)](&out, text);
		wchar_t wide[128];
		size_t length = mbstowcs(wide, buffer_text(&out), ARRAY_LEN(wide));
		assert_in_range(length, 0, ARRAY_LEN(wide) - 1);
		for (size_t i = 0; i < length; i++)
			assert_false(iswcntrl(wide[i]));
	}
}

TEST(a_shell_reads_back_any_word)
{
	AUTO_BUFFER struct buffer script = { 0 };
	AUTO_BUFFER struct buffer expected = { 0 };
	AUTO_BUFFER struct buffer printed = { 0 };
	buffer_puts(&script, "printf '%s\\0'");
	uint64_t seed = 2;
	for (int round = 0; round < 3000; round++) {
		AUTO_FREE char *text = random_bytes(&seed);
		buffer_put(&expected, text, strlen(text) + 1);
		buffer_putc(&script, ' ');
		escape_shell(&script, text);
	}
	FILE *shell = popen(buffer_text(&script), "r"); // NOLINT(cert-env33-c): on purpose
	assert_non_null(shell);
	assert_int_equal(file_read_fd(fileno(shell), &printed), 0);
	assert_int_equal(pclose(shell), 0);
	assert_int_equal(printed.size, expected.size);
	assert_memory_equal(printed.data, expected.data, expected.size);
}

static const char *suggestion(const char *word)
{
	static const char *const commands[] = { "export", "record", "report", "info" };
	struct nearest nearest = { .word = word };
	array_for_each(command, commands)
		nearest_offer(&nearest, *command);
	return nearest.match ?: "";
}

TEST(only_a_near_word_is_suggested)
{
	assert_string_equal(suggestion("recrod"), "record");
	assert_string_equal(suggestion("reprt"), "report");
	assert_string_equal(suggestion("INFO"), "info");
	assert_string_equal(suggestion("exports"), "export");
	assert_string_equal(suggestion("banana"), "");
	assert_string_equal(suggestion(""), "");
	for (int length = 60; length < 70; length++) {
		AUTO_FREE char *word = xasprintf("%*s", length, "info");
		assert_string_equal(suggestion(word), "");
	}
}

TEST(an_error_is_worded_by_its_own_code)
{
	errno = EPERM;
	AUTO(error_cleanup) struct error *err = error_create(ENOENT, "look", "open %s: %m", "f");
	assert_int_equal(err->code, ENOENT);
	assert_string_equal(err->cause, "open f: No such file or directory");
	assert_string_equal(err->remedy, "look");
}

TEST(a_build_id_is_its_bytes_up_to_its_size)
{
	struct build_id id = { 2, { 0x0a, 0xf1, 0x33 } };
	struct build_id_text text = build_id_text(&id);
	assert_string_equal(text.hex, "0af1");
	assert_true(build_id_equal(&id, &(struct build_id){ 2, { 0x0a, 0xf1 } }));
	assert_false(build_id_equal(&id, &(struct build_id){ 3, { 0x0a, 0xf1, 0x33 } }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_output_has_its_escapes),
		cmocka_unit_test(any_bytes_become_utf8_without_control_characters),
		cmocka_unit_test(a_shell_reads_back_any_word),
		cmocka_unit_test(only_a_near_word_is_suggested),
		cmocka_unit_test(an_error_is_worded_by_its_own_code),
		cmocka_unit_test(a_build_id_is_its_bytes_up_to_its_size),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
