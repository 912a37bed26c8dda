// Where the return address is at each instruction of V8's usual sequences for aarch64.
#include "runtime/v8/return_site.h"

#include "../unit.h"

#define LINK_REGISTER 30

// Each expectation is of the state before its instruction.
// clang-format off
#define FRAME { RETURN_IN_FRAME }
#define LINK(pushed) { RETURN_IN_REGISTER, .reg = LINK_REGISTER, .pushed_size = (pushed) }
#define STACK(at, pushed) { RETURN_ON_STACK, .offset = (at), .pushed_size = (pushed) }
#define LOST { RETURN_LOST }
// clang-format on

struct line {
	uint32_t word;
	struct v8_return_site site;
};

static void check(const struct line *lines, size_t count)
{
	uint32_t words[16];
	for (size_t i = 0; i < count; i++)
		words[i] = lines[i].word;
	struct code code = { { (const uint8_t *)words, count * sizeof(*words) }, 0x1000 };
	for (size_t i = 0; i < count; i++) {
		struct v8_return_site site;
		if (!v8_find_return_site(&v8_aarch64, code, code.address + 4 * i, &site))
			site = (struct v8_return_site)LOST;
		assert_int_equal(site.kind, lines[i].site.kind);
		assert_int_equal(site.reg, lines[i].site.reg);
		assert_int_equal(site.offset, lines[i].site.offset);
		assert_int_equal(site.pushed_size, lines[i].site.pushed_size);
	}
}

static void a_frame_lasts_from_setting_fp_to_restoring_it(void **state UNUSED)
{
	static const struct line lines[] = {
		{ 0xd503237f, LINK(0) }, // pacibsp
		{ 0xa9be43ff, LINK(0) }, // stp xzr, x16, [sp, #-32]!
		{ 0xa9017bfd, LINK(32) }, // stp x29, x30, [sp, #16]
		{ 0x910043fd, STACK(24, 32) }, // add x29, sp, #16
		{ 0x94000100, FRAME }, // bl
		{ 0x910003bf, FRAME }, // mov sp, x29
		{ 0xa8c17bfd, FRAME }, // ldp x29, x30, [sp], #16
		{ 0xd50323ff, LINK(0) }, // autibsp
		{ 0xd61f0220, LINK(0) }, // br x17
	};
	check(lines, ARRAY_LEN(lines));
}

static void a_write_barrier_is_called_without_a_frame(void **state UNUSED)
{
	static const struct line lines[] = {
		{ 0xa9bf7bff, LINK(0) }, // stp xzr, x30, [sp, #-16]!
		{ 0x94000100, STACK(8, 16) }, // bl
		{ 0xa8c17bff, STACK(8, 16) }, // ldp xzr, x30, [sp], #16
		{ 0xd65f03c0, LINK(0) }, // ret
	};
	check(lines, ARRAY_LEN(lines));
}

static void a_call_that_never_returns_yields_to_other_paths(void **state UNUSED)
{
	static const struct line lines[] = {
		{ 0xb4000060, LINK(0) }, // cbz x0, to the ret
		{ 0x94000100, FRAME }, // bl
		{ 0xd4200000, LOST }, // brk
		{ 0xd65f03c0, LINK(0) }, // ret
	};
	check(lines, ARRAY_LEN(lines));
}

static void a_switch_or_an_overwritten_link_register_proves_nothing(void **state UNUSED)
{
	static const struct line lines[] = {
		{ 0xd61f0200, LOST }, // br x16
		{ 0x1000005e, LOST }, // adr x30
		{ 0xd65f03c0, LINK(0) }, // ret
	};
	check(lines, ARRAY_LEN(lines));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_lasts_from_setting_fp_to_restoring_it),
		cmocka_unit_test(a_write_barrier_is_called_without_a_frame),
		cmocka_unit_test(a_call_that_never_returns_yields_to_other_paths),
		cmocka_unit_test(a_switch_or_an_overwritten_link_register_proves_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
