#include "calls.h"

static struct buffer notes, names;

// The calls of that ABI that `-e first -e second` selects, with a space after each.
static const char *selected(uint32_t abi, const char *first, const char *second)
{
	const char *lists[] = { first, second };
	AUTO(syscall_selection_cleanup) struct syscall_selection *selection = NULL;
	notes.size = names.size = 0;
	assert_ok(syscall_selection_create(lists, second ? 2 : 1, 32, &notes, &selection));
	for (uint32_t number = 0; number <= SYSCALL_NUMBER_LIMIT; number++) {
		if (syscall_selection_plan(selection, abi, number)->selected) {
			syscall_put_name(&names, abi, number);
			buffer_putc(&names, ' ');
		}
	}
	return buffer_text(&names);
}

TEST(names_globs_and_classes_add_up)
{
	assert_string_equal(selected(X86_64, "write,read", NULL), "read write ");
	assert_int_equal(notes.size, 0);
	assert_string_equal(selected(X86_64, "trace=read", "dup?"), "read dup2 dup3 ");
	assert_string_equal(selected(X86_64, "%stat", NULL), "stat fstat lstat newfstatat statx ");
	assert_string_equal(selected(X86_64, "?no_such,brk", NULL), "brk ");
	assert_string_equal(selected(X86_64, "none", NULL), "");
	AUTO_FREE char *net = xstrdup(selected(X86_64, "%net", NULL));
	assert_non_null(strstr(net, " connect "));
	assert_string_equal(selected(X86_64, "%network", NULL), net);
	assert_string_equal(selected(X86_64, "network", NULL), net);
}

TEST(a_negation_holds_for_the_rest_of_its_list)
{
	assert_true(starts_with(selected(X86_64, "!read,write", NULL), "open close "));
	assert_true(ends_with(buffer_text(&names), " syscall_1024 "));
	assert_string_equal(selected(X86_64, "dup*,!dup,dup3", NULL), "dup2 ");
	assert_string_equal(selected(X86_64, "!dup", "dup*"), "dup2 dup3 ");
}

TEST(an_old_name_selects_its_successors_with_a_note)
{
	assert_string_equal(selected(X86_64, "open", NULL), "open openat openat2 ");
	assert_string_equal(buffer_text(&notes), "open also selects openat and openat2\n");
	assert_string_equal(selected(AARCH64, "open,fork", NULL), "openat clone clone3 openat2 ");
	assert_string_equal(selected(X86_64, "openat", NULL), "openat ");
	assert_string_equal(selected(X86_64, "sigaction", NULL), "rt_sigaction ");
	assert_string_equal(buffer_text(&notes), "sigaction selects rt_sigaction\n");
	assert_null(strstr(selected(X86_64, "!open", NULL), " openat "));
	assert_string_equal(buffer_text(&notes), "open also leaves out openat and openat2\n");
}

TEST(a_name_selects_its_own_32_bit_number)
{
	assert_string_equal(selected(I386, "write,mmap", NULL), "i386:write i386:mmap i386:mmap2 ");
	assert_string_equal(selected(I386, "i386:write", NULL), "i386:write ");
	assert_string_equal(selected(X86_64, "i386:write", NULL), "");
	assert_string_equal(selected(AUDIT_ARCH_ARM, "write,%file", NULL), "");
	assert_true(starts_with(selected(I386, "%net", NULL), "i386:socketcall "));
	assert_non_null(strstr(selected(I386, "%file", NULL), " i386:stat64 "));
}

TEST(only_a_selection_of_everything_is_total)
{
	static const struct {
		const char *list;
		bool total;
	} cases[] = { { "all", true },	  { "*", true },  { "!none", true },
		      { "!read", false }, { "?*", true }, { "[a-z_]*", false } };
	array_for_each(c, cases) {
		AUTO(syscall_selection_cleanup) struct syscall_selection *selection = NULL;
		assert_ok(syscall_selection_create(&c->list, 1, 32, &notes, &selection));
		assert_int_equal(syscall_selection_is_total(selection), c->total);
		assert_int_equal(syscall_selection_plan(selection, X86_64, 0x40000000)->selected,
				 c->total || *c->list == '!');
	}
}

TEST(a_mistake_is_refused_with_the_nearest_match)
{
	static const char *const cases[][2] = {
		{ "read,opnat", "unknown system call 'opnat'; did you mean 'openat'?" },
		{ "%files", "unknown class of system calls '%files'; did you mean '%file'?" },
		{ "qqqqqqqq", "unknown system call 'qqqqqqqq'" },
		{ "zz*", "no system call matches 'zz*'" },
		{ "!,", "'!,' names no system call" },
	};
	array_for_each(c, cases) {
		struct syscall_selection *selection = NULL;
		AUTO(error_cleanup)
		struct error *err = syscall_selection_create(*c, 1, 32, &notes, &selection);
		assert_string_equal(err ? err->cause : "", (*c)[1]);
		assert_null(selection);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_globs_and_classes_add_up),
		cmocka_unit_test(a_negation_holds_for_the_rest_of_its_list),
		cmocka_unit_test(an_old_name_selects_its_successors_with_a_note),
		cmocka_unit_test(a_name_selects_its_own_32_bit_number),
		cmocka_unit_test(only_a_selection_of_everything_is_total),
		cmocka_unit_test(a_mistake_is_refused_with_the_nearest_match),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
