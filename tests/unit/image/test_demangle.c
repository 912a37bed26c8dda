#include "../unit.h"
#include "base/buffer.h"
#include "image/demangle.h"

TEST(names_read_as_their_authors_wrote_them)
{
	static const char *const pairs[][2] = {
		{ "_ZN6shapes4Grid3sumEi", "shapes::Grid::sum(int)" },
		{ "_Z3maxIiET_S0_S0_", "max<int>(int, int)" },
		{ "_ZN12_GLOBAL__N_14spinEv", "(anonymous namespace)::spin()" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4demo4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		  "demo::main::{{closure}}" },
		{ "_RNvNtCs1234_4demo5inner4spin", "demo::inner::spin" },
		{ "_RINvCs1234_4demo4spinmEB2_", "demo::spin::<u32>" },
		{ "_D4demo4spinFiZv", "demo.spin(int)" },
	};
	array_for_each(pair, pairs) {
		AUTO_FREE char *readable = demangle((*pair)[0]);
		assert_non_null(readable);
		assert_string_equal(readable, (*pair)[1]);
	}
}

TEST(other_names_are_left_alone)
{
	static const char *const names[] = {
		"", "main", "_start", "_Z", "_ZN3foo", "_R", "_DYNAMIC"
	};
	array_for_each(name, names)
		assert_null(demangle(*name));
}

TEST(a_name_that_would_explode_is_refused)
{
	// Each parameter is a template of two copies of the one before.
	AUTO_BUFFER struct buffer name = { 0 };
	buffer_puts(&name, "_Z1f1AIiiE");
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
		buffer_printf(&name, "S_IS%c_S%c_E", *last, *last);
	assert_null(demangle(buffer_text(&name)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_read_as_their_authors_wrote_them),
		cmocka_unit_test(other_names_are_left_alone),
		cmocka_unit_test(a_name_that_would_explode_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
