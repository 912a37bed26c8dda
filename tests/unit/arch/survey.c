#include "survey.h"

#include <stdio.h>

#include "../unit.h"
#include "arch/code.h"

static const char *const method_names[] = { "prologue", "unbounded", "epilogue", "either" };

struct surveyor {
	struct binary binary;
	struct code text;
	uint64_t seed, stride;
	struct survey result;
};

// Compilers describe a save or a restore some instructions late, while both copies are good. So a
// register is wrong only where both sides name a slot.
static enum outcome compare(const struct arch *arch, const struct frame_layout *ours,
			    const struct frame_layout *cfi)
{
	for_each_register(reg, ours->saved & cfi->saved)
		if (ours->saved_at[reg] != cfi->saved_at[reg])
			return WRONG;
	enum outcome right = ours->lost & ~cfi->lost ? PARTIAL : RIGHT;
	if (ours->cfa_register == cfi->cfa_register)
		return ours->cfa_offset == cfi->cfa_offset ? right : WRONG;
	bool has_record = ours->cfa_register == arch->fp && cfi->saved & REGISTER_BIT(arch->fp);
	return has_record && ours->cfa_offset == -cfi->saved_at[arch->fp] ? right : UNCHECKED;
}

// The cold part of a function has an FDE of its own, which starts within a frame, or does so after
// a nop.
static bool is_entry(const struct surveyor *s, uint64_t address)
{
	struct listed first = binary_instruction(&s->binary, s->text, address);
	struct frame_layout layout;
	return binary_layout(&s->binary, first.is_padding ? first.next : address, &layout) &&
	       layout.cfa_register == s->binary.arch->sp &&
	       layout.cfa_offset == (layout.saved ? 8 : 0);
}

// `described_at` differs from `pc` for a return address, whose frame is that of the call.
static void check(struct surveyor *s, struct function function, uint64_t pc, uint64_t described_at)
{
	const struct arch *arch = s->binary.arch;
	struct frame_layout cfi, ours[METHOD_COUNT];
	if (random_below(&s->seed, s->stride) || !binary_layout(&s->binary, described_at, &cfi) ||
	    cfi.lost & REGISTER_BIT(arch->ra))
		return;
	struct reader r = code_reader(s->text, function.start);
	struct code body = { reader_span(&r, function.end - function.start), function.start };

	bool has_entry = is_entry(s, function.start);
	bool answered[METHOD_COUNT] = {
		has_entry && arch->layout_from_prologue(body, function.start, pc, &ours[PROLOGUE]),
		has_entry && arch->layout_from_prologue(s->text, function.start, pc,
							&ours[PROLOGUE_UNBOUNDED]),
		arch->layout_from_epilogue(s->text, pc, &ours[EPILOGUE]),
	};
	enum outcome outcomes[METHOD_COUNT];
	for (enum method method = 0; method < EITHER; method++) {
		const struct frame_layout *layout = &ours[method];
		outcomes[method] = answered[method] ? compare(arch, layout, &cfi) : UNANSWERED;
		if (outcomes[method] == WRONG)
			printf("%s at %lx in %lx: r%u%+d, but the CFI has r%u%+d\n",
			       method_names[method], pc, function.start, layout->cfa_register,
			       layout->cfa_offset, cfi.cfa_register, cfi.cfa_offset);
	}
	outcomes[EITHER] = outcomes[answered[PROLOGUE] ? PROLOGUE : EPILOGUE];
	for (enum method method = 0; method < METHOD_COUNT; method++)
		s->result.counts[method][outcomes[method]]++;
	s->result.total++;
}

static void survey_function(struct surveyor *s, struct function function)
{
	struct listed previous = { 0 };
	for (uint64_t pc = function.start; pc < function.end; pc = previous.next) {
		struct listed instruction = binary_instruction(&s->binary, s->text, pc);
		if (!instruction.is_padding && !previous.is_call)
			check(s, function, pc, pc);
		if (instruction.is_call)
			check(s, function, instruction.next, pc);
		previous = instruction;
	}
}

struct survey survey_file(const char *path, uint64_t stride)
{
	struct surveyor s = { .seed = 1, .stride = stride };
	binary_open(path, &s.binary);
	s.text = binary_section(&s.binary, ".text");
	vector_for_each(function, &s.binary.functions)
		if (code_contains(s.text, function->start))
			survey_function(&s, *function);
	binary_close(&s.binary);

	const struct survey *result = &s.result;
	printf("%s: %u instructions\n", path, result->total);
	for (enum method method = 0; method < METHOD_COUNT; method++)
		printf("  %-9s %6.2f%% answered, %5.2f%% partial, %5.2f%% unchecked, %u wrong\n",
		       method_names[method], 100 - survey_percent(result, method, UNANSWERED),
		       survey_percent(result, method, PARTIAL),
		       survey_percent(result, method, UNCHECKED), result->counts[method][WRONG]);
	return *result;
}
