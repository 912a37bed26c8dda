#include <dwarf.h>

#include "../unit.h"
#include "unwind/expression.h"

#define CFA 0x7000
#define OPS(...) (Dwarf_Op[]){ __VA_ARGS__ }, ARRAY_LEN(((Dwarf_Op[]){ __VA_ARGS__ }))

static const uint64_t words[] = { 0x1122334455667788, 42 };

// With rsp at the two words above, and rip at `pc`.
static bool evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, uint64_t *ret)
{
	struct stack_copy stack = { 0x6000, { (const uint8_t *)words, sizeof(words) } };
	struct registers callee = { .pc = pc };
	register_set(&callee, arch_x86_64.sp, stack.address);
	register_set(&callee, arch_x86_64.ra, pc);
	struct unwind_step step = { .arch = &arch_x86_64, .stack = &stack, .callee = &callee };
	return expression_evaluate(&step, ops, count, CFA, ret);
}

static uint64_t value_of(const Dwarf_Op *ops, size_t count)
{
	uint64_t value;
	assert_true(evaluate(ops, count, 0, &value));
	return value;
}

static bool fails(const Dwarf_Op *ops, size_t count)
{
	uint64_t value;
	return !evaluate(ops, count, 0, &value);
}

TEST(the_linkers_expression_for_the_plt_depends_on_the_offset_in_the_stub)
{
	for (uint64_t offset = 0; offset < 16; offset++) {
		uint64_t cfa;
		assert_true(evaluate(OPS({ DW_OP_breg7, 8 }, { DW_OP_breg16 }, { DW_OP_lit15 },
					 { DW_OP_and }, { DW_OP_lit11 }, { DW_OP_ge },
					 { DW_OP_lit3 }, { DW_OP_shl }, { DW_OP_plus }),
				     0x1030 + offset, &cfa));
		assert_int_equal(cfa, offset < 11 ? 0x6008 : 0x6010);
	}
}

TEST(operands_come_in_the_order_of_the_standard)
{
	assert_int_equal(value_of(OPS({ DW_OP_lit9 }, { DW_OP_lit2 }, { DW_OP_minus })), 7);
	assert_int_equal(value_of(OPS({ DW_OP_consts, -9 }, { DW_OP_lit2 }, { DW_OP_div })), -4);
	assert_int_equal(value_of(OPS({ DW_OP_consts, -8 }, { DW_OP_lit1 }, { DW_OP_shra })), -4);
	assert_int_equal(value_of(OPS({ DW_OP_consts, -1 }, { DW_OP_lit0 }, { DW_OP_lt })), 1);
	assert_int_equal(value_of(OPS({ DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_swap })), 1);
	assert_int_equal(value_of(OPS({ DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_lit3 }, { DW_OP_rot },
				      { DW_OP_pick, 2 })),
			 3);
	assert_int_equal(value_of(OPS({ DW_OP_call_frame_cfa }, { DW_OP_plus_uconst, 8 })),
			 CFA + 8);
}

TEST(memory_is_read_from_the_copy_alone)
{
	assert_int_equal(value_of(OPS({ DW_OP_breg7, 8 }, { DW_OP_deref })), 42);
	assert_int_equal(value_of(OPS({ DW_OP_breg7 }, { DW_OP_deref_size, 2 })), 0x7788);
	assert_true(fails(OPS({ DW_OP_breg7, 9 }, { DW_OP_deref })));
	assert_true(fails(OPS({ DW_OP_breg7, -1 }, { DW_OP_deref })));
}

TEST(a_faulty_expression_has_no_value)
{
	assert_true(fails(OPS({ DW_OP_breg3 })));
	assert_true(fails(OPS({ DW_OP_lit1 }, { DW_OP_plus })));
	assert_true(fails(OPS({ DW_OP_lit1 }, { DW_OP_lit0 }, { DW_OP_mod })));
	assert_true(fails(OPS({ DW_OP_lit1 }, { DW_OP_skip, -3, .offset = 1 })));
}

TEST(branches_go_by_byte_offset)
{
	for (uint8_t taken = 0; taken <= 1; taken++)
		assert_int_equal(
			value_of(OPS({ DW_OP_lit7 }, { DW_OP_lit0 + taken, .offset = 1 },
				     { DW_OP_bra, 1, .offset = 2 }, { DW_OP_lit9, .offset = 5 },
				     { DW_OP_nop, .offset = 6 })),
			taken ? 7 : 9);
}

TEST(random_expressions_end_and_repeat_their_answer)
{
	uint64_t seed = 1, answers = 0;
	for (int round = 0; round < 20000; round++) {
		Dwarf_Op ops[6];
		size_t count = 1 + random_below(&seed, ARRAY_LEN(ops));
		for (size_t i = 0; i < count; i++)
			ops[i] = (Dwarf_Op){ random_below(&seed, DW_OP_lit4),
					     random_next(&seed) >> random_below(&seed, 64),
					     .offset = i };
		uint64_t first, second;
		bool answered = evaluate(ops, count, 0, &first);
		assert_int_equal(evaluate(ops, count, 0, &second), answered);
		assert_int_equal(first, second);
		answers += answered;
	}
	assert_true(answers > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_linkers_expression_for_the_plt_depends_on_the_offset_in_the_stub),
		cmocka_unit_test(operands_come_in_the_order_of_the_standard),
		cmocka_unit_test(memory_is_read_from_the_copy_alone),
		cmocka_unit_test(a_faulty_expression_has_no_value),
		cmocka_unit_test(branches_go_by_byte_offset),
		cmocka_unit_test(random_expressions_end_and_repeat_their_answer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
