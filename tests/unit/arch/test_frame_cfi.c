// Frame analysis against the call frame information of real libraries, on a seeded sample of their
// instructions. To measure other files, at one instruction in STRIDE, and list each disagreement:
//
//	test_frame_cfi STRIDE FILE...
#include <stdio.h>

#include "../unit.h"
#include "arch/code.h"
#include "binary.h"

enum method {
	PROLOGUE, // within the function's bounds
	PROLOGUE_UNBOUNDED, // for a symbol with no size
	EPILOGUE, // with no symbol
	EITHER, // the prologue, and failing that the epilogue
	METHOD_COUNT
};

static const char *const method_names[] = { "prologue", "unbounded", "epilogue", "either" };

enum outcome {
	UNANSWERED,
	RIGHT,
	UNCHECKED, // the CFA is based on another register than in the CFI, but nothing else differs
	WRONG,
	OUTCOME_COUNT
};

struct survey {
	struct binary binary;
	struct code text;
	uint64_t seed, stride;
	bool verbose;
	unsigned total, counts[METHOD_COUNT][OUTCOME_COUNT];
};

// Compilers describe a save or a restore some instructions late, while both copies are good. So a
// register is wrong only where both sides name a slot.
static enum outcome compare(const struct arch *arch, const struct frame_layout *ours,
			    const struct frame_layout *cfi)
{
	for_each_register(reg, ours->saved & cfi->saved)
		if (ours->saved_at[reg] != cfi->saved_at[reg])
			return WRONG;
	if (ours->cfa_register == cfi->cfa_register)
		return ours->cfa_offset == cfi->cfa_offset ? RIGHT : WRONG;
	bool has_record = ours->cfa_register == arch->fp && cfi->saved & REGISTER_BIT(arch->fp);
	return has_record && ours->cfa_offset == -cfi->saved_at[arch->fp] ? RIGHT : UNCHECKED;
}

// The cold part of a function has an FDE of its own, which starts within a frame.
static bool is_entry(const struct binary *binary, uint64_t address)
{
	struct frame_layout layout;
	return binary_layout(binary, address, &layout) && layout.cfa_register == binary->arch->sp &&
	       layout.cfa_offset == (layout.saved ? 8 : 0);
}

// `described_at` differs from `pc` for a return address, whose frame is that of the call.
static void check(struct survey *survey, struct function function, uint64_t pc,
		  uint64_t described_at)
{
	const struct arch *arch = survey->binary.arch;
	struct frame_layout cfi, ours[METHOD_COUNT];
	if (!binary_layout(&survey->binary, described_at, &cfi) ||
	    cfi.lost & REGISTER_BIT(arch->ra))
		return;
	struct reader r = code_reader(survey->text, function.start);
	struct code body = { reader_span(&r, function.end - function.start), function.start };

	bool has_entry = is_entry(&survey->binary, function.start);
	bool answered[METHOD_COUNT] = {
		has_entry && arch->layout_from_prologue(body, function.start, pc, &ours[PROLOGUE]),
		has_entry && arch->layout_from_prologue(survey->text, function.start, pc,
							&ours[PROLOGUE_UNBOUNDED]),
		arch->layout_from_epilogue(survey->text, pc, &ours[EPILOGUE]),
	};
	enum outcome outcomes[METHOD_COUNT];
	for (enum method method = 0; method < EITHER; method++) {
		const struct frame_layout *layout = &ours[method];
		outcomes[method] = answered[method] ? compare(arch, layout, &cfi) : UNANSWERED;
		if (survey->verbose && outcomes[method] == WRONG)
			printf("%s at %lx in %lx: r%u%+d, but the CFI has r%u%+d\n",
			       method_names[method], pc, function.start, layout->cfa_register,
			       layout->cfa_offset, cfi.cfa_register, cfi.cfa_offset);
	}
	outcomes[EITHER] = outcomes[answered[PROLOGUE] ? PROLOGUE : EPILOGUE];
	for (enum method method = 0; method < METHOD_COUNT; method++)
		survey->counts[method][outcomes[method]]++;
	survey->total++;
}

static void survey_function(struct survey *survey, struct function function)
{
	bool after_call = false;
	for (uint64_t pc = function.start, next; pc < function.end; pc = next) {
		bool is_call, is_padding;
		next = binary_next_instruction(&survey->binary, survey->text, pc, &is_call,
					       &is_padding);
		if (is_call)
			assert_true(survey->binary.arch->follows_call(survey->text, next));
		if (!is_padding && !after_call && !random_below(&survey->seed, survey->stride))
			check(survey, function, pc, pc);
		if (is_call && !random_below(&survey->seed, survey->stride))
			check(survey, function, next, next - 1);
		after_call = is_call;
	}
}

static double percent(const struct survey *survey, enum method method, enum outcome outcome)
{
	return 100.0 * survey->counts[method][outcome] / survey->total;
}

static struct survey survey_file(const char *path, uint64_t stride, bool verbose)
{
	struct survey survey = { .seed = 1, .stride = stride, .verbose = verbose };
	binary_open(path, &survey.binary);
	survey.text = binary_section(&survey.binary, ".text");
	vector_for_each(function, &survey.binary.functions)
		if (code_contains(survey.text, function->start))
			survey_function(&survey, *function);
	binary_close(&survey.binary);

	printf("%s: %u instructions\n", path, survey.total);
	for (enum method method = 0; method < METHOD_COUNT; method++)
		printf("  %-9s %6.2f%% answered, %5.2f%% unchecked, %.3f%% wrong (%u)\n",
		       method_names[method], 100 - percent(&survey, method, UNANSWERED),
		       percent(&survey, method, UNCHECKED), percent(&survey, method, WRONG),
		       survey.counts[method][WRONG]);
	return survey;
}

struct library {
	const char *path;
	uint64_t stride;
};

static void analysis_agrees_with_cfi(void **state)
{
	const struct library *library = *state;
	struct survey survey = survey_file(library->path, library->stride, false);
	assert_true(survey.total > 400);
	assert_true(percent(&survey, PROLOGUE, UNANSWERED) < 15);
	assert_true(percent(&survey, EPILOGUE, UNANSWERED) < 15);
	assert_true(percent(&survey, EITHER, UNANSWERED) < 5);
	for (enum method method = 0; method < METHOD_COUNT; method++)
		assert_true(percent(&survey, method, WRONG) < 0.4);
}

#define LIBRARY(path, stride)                                                      \
	{                                                                          \
		path, analysis_agrees_with_cfi, .initial_state = &(struct library) \
		{                                                                  \
			path, stride                                               \
		}                                                                  \
	}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		survey_file(argv[i], MAX(strtoul(argv[1], NULL, 10), 1), true);
	if (argc > 2)
		return 0;

	const struct CMUnitTest tests[] = {
		LIBRARY("/usr/lib/x86_64-linux-gnu/libc.so.6", 400),
		LIBRARY("/usr/lib/x86_64-linux-gnu/libstdc++.so.6", 300),
		LIBRARY("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", 400),
		LIBRARY("/usr/aarch64-linux-gnu/lib/libc.so.6", 300),
		LIBRARY("/usr/aarch64-linux-gnu/lib/libstdc++.so.6", 300),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
