// Frame analysis, against the call frame information of real libraries and of fixtures. To measure
// other files, at one instruction in STRIDE:
//
//	test_arch_frame STRIDE FILE...
#include "../unit.h"
#include "arch/code.h"
#include "survey.h"

struct sample {
	const char *path;
	uint64_t stride;
};

// A few disagreements remain where the CFI of hand-written code is wrong, as in glibc's
// __mpn_addmul_1, and in the cold parts of functions.
static void analysis_agrees_with_compilers(void **state)
{
	const struct sample *sample = *state;
	struct survey survey = survey_file(sample->path, sample->stride);
	assert_true(survey.total > 200);
	assert_true(survey_percent(&survey, PROLOGUE, UNANSWERED) < 12);
	assert_true(survey_percent(&survey, EPILOGUE, UNANSWERED) < 16);
	assert_true(survey_percent(&survey, EITHER, RIGHT) > 88);
	for (enum method method = 0; method < METHOD_COUNT; method++)
		assert_true(survey_percent(&survey, method, WRONG) < 0.4);
}

static void assembly_is_right_at_every_instruction(void **state)
{
	struct survey survey = survey_file(*state, 1);
	assert_true(survey.total > 60);
	assert_int_equal(survey.counts[PROLOGUE][RIGHT], survey.total);
	assert_int_equal(survey.counts[PROLOGUE_UNBOUNDED][RIGHT], survey.total);
	assert_int_equal(survey.counts[EPILOGUE][WRONG], 0);
	assert_true(survey_percent(&survey, EPILOGUE, RIGHT) > 70);
}

static void prologue_finds_each_saved_register(void **state)
{
	struct binary binary;
	binary_open(*state, &binary);
	struct code text = binary_section(&binary, ".text");
	vector_for_each(function, &binary.functions) {
		for (uint64_t pc = function->start, next; pc < function->end; pc = next) {
			struct listed instruction = binary_instruction(&binary, text, pc);
			struct frame_layout ours, cfi;
			next = instruction.next;
			if (instruction.is_padding || binary.arch->follows_call(text, pc))
				continue;
			assert_true(binary_layout(&binary, pc, &cfi));
			assert_true(binary.arch->layout_from_prologue(text, function->start, pc,
								      &ours));
			assert_int_equal(ours.saved, cfi.saved);
		}
	}
	binary_close(&binary);
}

static void what_cannot_be_known_is_refused(void **state)
{
	static const char *const labels[][2] = {
		{ "pushes_in_a_loop", "moving_stack" },
		{ "switches_stack", "other_stack" },
		{ "pops_return_address", "no_return_address" },
	};
	struct binary binary;
	struct frame_layout layout;
	binary_open(*state, &binary);
	const struct arch *arch = binary.arch;
	struct code text = binary_section(&binary, ".text");
	array_for_each(pair, labels) {
		uint64_t entry = binary_symbol(&binary, (*pair)[0]);
		uint64_t pc = binary_symbol(&binary, (*pair)[1]);
		assert_false(arch->layout_from_prologue(text, entry, pc, &layout));
		assert_false(arch->layout_from_epilogue(text, pc, &layout));
	}

	// A label in the symbol table is no entry.
	uint64_t label = binary_symbol(&binary, "mid_function");
	assert_false(arch->layout_from_prologue(text, label, label, &layout));
	// This is also the return address of the function before.
	uint64_t entry = binary_symbol(&binary, "after_never_returns");
	assert_false(arch->layout_from_epilogue(text, entry, &layout));
	binary_close(&binary);
}

// A write that the decoder overlooks would pass a stale register off as the caller's.
TEST(every_kind_of_aarch64_write_is_seen)
{
	static const uint32_t writes_x19[] = {
		0x9b010813, // madd x19, x0, x1, x2
		0x1a810013, // csel w19, w0, w1, eq
		0x10000013, // adr x19, .
		0x38e16813, // ldrsb w19, [x0, x1]
		0x29404c20, // ldp w0, w19, [x1]
		0x3c810660, // str q0, [x19], #16
		0x4cdf7260, // ld1 {v0.16b}, [x19], #16
		0xc8137c20, // stxr w19, x0, [x1]
		0xf8200033, // ldadd x0, x19, [x1]
		0x48327c40, // casp x18, x19, x0, x1, [x2]
		0xf8201e60, // ldraa x0, [x19, #8]!
		0xd53bd053, // mrs x19, tpidr_el0
		0x9e780013, // fcvtzs x19, d0
		0x0e033c13, // umov w19, v0.b[1]
		0x0420e3f3, // cntb x19
		0x04205033, // addvl x19, x0, #1
	};
	array_for_each(word, writes_x19) {
		const uint32_t words[] = { *word, 0xd65f03c0 }; // ret
		struct code code = { { (const uint8_t *)words, sizeof(words) }, 0 };
		struct frame_layout layout;
		assert_true(arch_aarch64.layout_from_prologue(code, 0, 4, &layout));
		assert_int_equal(layout.lost, REGISTER_BIT(19));
	}
}

// The C runtime's own functions have no CFI, and no size in the symbol table. Where both methods
// answer, each vouches for the other.
static void start_up_code_is_understood(void **state)
{
	static const char *const functions[][2] = {
		{ ".init", "_init" },
		{ ".fini", "_fini" },
		{ ".text", "deregister_tm_clones" },
		{ ".text", "register_tm_clones" },
		{ ".text", "__do_global_dtors_aux" },
		{ ".text", "frame_dummy" },
	};
	struct binary binary;
	binary_open(*state, &binary);
	const struct arch *arch = binary.arch;
	array_for_each(function, functions) {
		struct code code = binary_section(&binary, (*function)[0]);
		uint64_t entry = binary_symbol(&binary, (*function)[1]);
		unsigned agreed = 0;
		struct frame_layout before, after;
		for (uint64_t pc = entry; arch->layout_from_prologue(code, entry, pc, &before);
		     pc = binary_instruction(&binary, code, pc).next) {
			assert_int_equal(before.lost, 0);
			if (arch->layout_from_epilogue(code, pc, &after) &&
			    before.cfa_register == after.cfa_register) {
				assert_int_equal(before.cfa_offset, after.cfa_offset);
				agreed++;
			}
		}
		assert_true(agreed > 0);
	}
	binary_close(&binary);
}

#define SAMPLE(path, stride)                                                            \
	{                                                                               \
		path, analysis_agrees_with_compilers, .initial_state = &(struct sample) \
		{                                                                       \
			path, stride                                                    \
		}                                                                       \
	}
#define ON_FIXTURE(test, name)                                  \
	{                                                       \
#test " " name, test, .initial_state = (char[]) \
		{                                               \
			FIXTURE(name)                           \
		}                                               \
	}
#define ON_BOTH(test, suffix) ON_FIXTURE(test, "x86_64" suffix), ON_FIXTURE(test, "aarch64" suffix)

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		survey_file(argv[i], MAX(strtoul(argv[1], NULL, 10), 1));
	if (argc > 2)
		return 0;

	const struct CMUnitTest tests[] = {
		SAMPLE("/usr/lib/x86_64-linux-gnu/libc.so.6", 400),
		SAMPLE("/usr/lib/x86_64-linux-gnu/libstdc++.so.6", 300),
		SAMPLE("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", 500),
		SAMPLE("/usr/aarch64-linux-gnu/lib/libc.so.6", 300),
		SAMPLE("/usr/aarch64-linux-gnu/lib/libstdc++.so.6", 300),
		SAMPLE(FIXTURE("x86_64-gcc-O0"), 5),
		SAMPLE(FIXTURE("x86_64-clang"), 3),
		SAMPLE(FIXTURE("x86_64-clang-frame-pointers"), 3),
		SAMPLE(FIXTURE("aarch64-gcc-no-frame-pointers"), 3),
		ON_BOTH(assembly_is_right_at_every_instruction, "-assembly"),
		ON_BOTH(prologue_finds_each_saved_register, "-assembly"),
		ON_BOTH(what_cannot_be_known_is_refused, "-assembly"),
		cmocka_unit_test(every_kind_of_aarch64_write_is_seen),
		ON_BOTH(start_up_code_is_understood, "-ld"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
