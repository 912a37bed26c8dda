// Demangled names, with their lists left out, and the patterns that match them.
#include "base/function_name.h"

#include "../unit.h"

TEST(only_lists_are_left_out)
{
	static const struct {
		const char *name, *bare, *collapsed;
	} cases[] = {
		{ "main", "main", "main" },
		{ "f()", "f", "f()" },
		{ "A<B<int>, 3>::f(C<int> const&) const", "A::f", "A<~>::f(~) const" },
		{ "(anonymous namespace)::f(int)", "(anonymous namespace)::f",
		  "(anonymous namespace)::f(~)" },
		{ "A::operator()(int)", "A::operator()", "A::operator()(~)" },
		{ "A::operator<<(int)", "A::operator<<", "A::operator<<(~)" },
		{ "A<int>::operator->() const", "A::operator->", "A<~>::operator->() const" },
		{ "f<(1>2)>(int)", "f", "f<~>(~)" },
		{ "f(int)::{lambda(char)#1}::operator()(char) const", "f::{lambda#1}::operator()",
		  "f(~)::{lambda(~)#1}::operator()(~) const" },
		{ "main.(*Server).Run", "main.(*Server).Run", "main.(*Server).Run" },
		{ "<T as core::Drop>::drop", "<T as core::Drop>::drop", "<T as core::Drop>::drop" },
		{ "cut<short", "cut<short", "cut<short" },
	};
	array_for_each(c, cases) {
		AUTO_BUFFER struct buffer out = { 0 };
		name_collapse(&out, c->name, "<(", NULL);
		assert_string_equal(buffer_text(&out), c->bare);
		out.size = 0;
		name_collapse(&out, c->name, "<(", "~");
		assert_string_equal(buffer_text(&out), c->collapsed);
	}
}

TEST(no_tangle_of_brackets_makes_a_name_longer)
{
	static const char *const pieces[] = { "<", ">", "(", ")", "a", "::", " ", "operator", "-" };
	uint64_t seed = 1;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer name = { 0 };
		AUTO_BUFFER struct buffer out = { 0 };
		for (size_t left = random_below(&seed, 12); left; left--)
			buffer_puts(&name, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
		AUTO_FREE char *exact = xstrdup(buffer_text(&name)); // so that ASan sees an overrun
		name_collapse(&out, exact, round & 1 ? "<" : "<(", round & 2 ? "~" : NULL);
		assert_true(out.size <= name.size);
		assert_int_equal(strlen(buffer_text(&out)), out.size);
	}
}

TEST(a_pattern_may_leave_out_scopes_and_lists)
{
	const char *name = "db::Stack<int>::push(int const&)";
	const char *matching[] = {
		name, "push", "Stack::push", "db::Stack::push", "pu*", "p[u]sh"
	};
	const char *others[] = { "", "ush", "Stack", "tack::push", "db::push", "int" };
	array_for_each(pattern, matching)
		assert_true(function_name_matches(*pattern, name, NULL));
	array_for_each(pattern, others)
		assert_false(function_name_matches(*pattern, name, NULL));
}

TEST(names_that_look_like_globs_match_themselves)
{
	assert_true(function_name_matches("operator[]", "A::operator[](int)", NULL));
	assert_true(function_name_matches("A<int>::f", "A<int>::f(int)", NULL));
	assert_false(function_name_matches("A::operator", "A::operator()(int)", NULL));
	assert_true(function_name_matches("_ZN1A1f*", "A::f()", "_ZN1A1fEv"));
	assert_false(function_name_matches("*v", "A::f()", "_ZN1A1fEv"));
	assert_true(function_name_matches("[kernel]", "[kernel]", NULL));
	assert_false(function_name_matches("[kernel]", "k", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_lists_are_left_out),
		cmocka_unit_test(no_tangle_of_brackets_makes_a_name_longer),
		cmocka_unit_test(a_pattern_may_leave_out_scopes_and_lists),
		cmocka_unit_test(names_that_look_like_globs_match_themselves),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
