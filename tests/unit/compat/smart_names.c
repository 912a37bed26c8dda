// C++ names, as --demangle=smart shortens them.
#include "compat/report/smart_names.h"

#include "../unit.h"

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
#define INTS "std::vector<int, std::allocator<int> >"

TEST(only_what_was_never_typed_is_left_out)
{
	static const struct {
		const char *name, *shorter;
	} cases[] = {
		{ "f(" STRING " const&)", "f(string const&)" },
		{ "f(std::vector<" STRING ", std::allocator<" STRING " > >)", "f(vector<string>)" },
		{ "f(std::vector<" INTS ", std::allocator<" INTS " > >)",
		  "f(vector<vector<int>>)" },
		{ "f(std::basic_ostream<wchar_t, std::char_traits<wchar_t> >&)", "f(wostream&)" },
		{ "f(std::__1::basic_string_view<char, std::__1::char_traits<char> >)",
		  "f(string_view)" },
		{ "f(__gnu_cxx::__normal_iterator<int*, " INTS " >)", "f(vector<int>::iterator)" },
		{ "f(__gnu_cxx::__normal_iterator<int const*, " INTS " >)",
		  "f(vector<int>::const_iterator)" },
		{ "f(std::unique_ptr<A, std::default_delete<A> >)", "f(unique_ptr<A>)" },
		{ "(anonymous namespace)::A::f((anonymous namespace)::B)", "A::f(B)" },
		{ INTS "::operator[](unsigned long)", "vector<int>::operator[](unsigned long)" },
		{ "std::operator<< <" INTS " >(int)", "operator<< <vector<int>>(int)" },
		{ "f(std::function<void (" INTS ", int)>)",
		  "f(function<void (vector<int>, int)>)" },
		{ "f(std::tuple<a, b, c, d, e, " INTS " >)",
		  "f(tuple<a, b, c, d, e, vector<int>>)" },
		// These are not defaults, or not the standard library's.
		{ "f(std::set<int, std::greater<int>, std::allocator<int> >)",
		  "f(set<int, greater<int>>)" },
		{ "f(std::set<int, std::less<int>, Pool<int> >)",
		  "f(set<int, less<int>, Pool<int>>)" },
		{ "f(std::pair<int, std::allocator<int> >)", "f(pair<int, allocator<int>>)" },
		{ "f(vector<int, std::allocator<int> >)", "f(vector<int, allocator<int>>)" },
		{ "mystd::f(a::std::b)", "mystd::f(a::std::b)" },
		{ "f<(1>2)>(int)", "f<(1>2)>(int)" },
	};
	array_for_each(c, cases) {
		AUTO_BUFFER struct buffer out = { 0 };
		smart_shorten(&out, c->name);
		assert_string_equal(buffer_text(&out), c->shorter);
	}
}

TEST(only_cxx_is_shortened)
{
	AUTO_FREE char *cxx =
		smart_demangle("_Z1gRSt6vectorIiSaIiEERSt3mapIiiSt4lessIiESaISt4pairIKiiEEE");
	assert_string_equal(cxx, "g(vector<int>&, map<int, int>&)");
	AUTO_FREE char *rust = smart_demangle("_ZN3std2rt10lang_start17h0123456789abcdefE");
	assert_string_equal(rust, "std::rt::lang_start");
	assert_null(smart_demangle("main"));
}

TEST(random_input_never_gets_longer_or_loses_a_word)
{
	static const char *const pieces[] = {
		"<",
		">",
		" >",
		"(",
		")",
		", ",
		"::",
		"std::",
		"std::map<",
		"char",
		"operator",
		"std::basic_string<",
		"__cxx11::",
		"less<char>",
		"allocator<char>",
		"__gnu_cxx::__normal_iterator<",
	};
	uint64_t seed = 9;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer name = { 0 };
		AUTO_BUFFER struct buffer out = { 0 };
		for (size_t count = random_below(&seed, 24); count; count--)
			buffer_puts(&name, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
		buffer_puts(&name, "mine");
		buffer_puts(&out, "before");
		smart_shorten(&out, buffer_text(&name));
		assert_true(out.size <= strlen("before") + name.size);
		assert_true(starts_with(buffer_text(&out), "before"));
		assert_true(ends_with(out.data, "mine"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_was_never_typed_is_left_out),
		cmocka_unit_test(only_cxx_is_shortened),
		cmocka_unit_test(random_input_never_gets_longer_or_loses_a_word),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
