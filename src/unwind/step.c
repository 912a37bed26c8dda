#include "unwind/step.h"

#include "unwind/expression.h"

static uint32_t recoverable_registers(const struct arch *arch)
{
	return arch->callee_saved | UINT32_C(1) << arch->ra;
}

static void step_begin(struct unwind_step *step)
{
	step->caller.known = 0;
	step->interrupted = false;
	step->missing = 0;
}

static void keep_register(struct unwind_step *step, unsigned number)
{
	uint64_t value;
	if (register_get(step->callee, number, &value))
		register_set(&step->caller, number, value);
}

// Compilers go on describing a register's slot after the epilogue has popped it. The slot is then
// below the stack pointer and outside the copy, but the register already holds the value.
static void restore_register(struct unwind_step *step, unsigned number, uint64_t slot)
{
	uint64_t value, sp;
	if (register_get(step->callee, step->arch->sp, &sp) && sp - slot - 1 < KIB(4) &&
	    !stack_holds(step->stack, slot))
		keep_register(step, number);
	else if (stack_load(step->stack, slot, &value))
		register_set(&step->caller, number, value);
	else if (number == step->arch->ra)
		step->missing = slot;
}

static bool step_end(struct unwind_step *step, unsigned return_column)
{
	if (!register_get(&step->caller, return_column, &step->caller.pc))
		return false;
	step->caller.pc &= ~step->signature_bits;
	return true;
}

static bool layout_cfa(const struct unwind_step *step, const struct frame_layout *layout,
		       uint64_t *ret)
{
	const struct arch *arch = step->arch;
	uint64_t base;
	if (register_get(step->callee, layout->cfa_register, &base)) {
		*ret = base + layout->cfa_offset;
		return true;
	}
	// A step by frame pointer may have lost sp. The CFA then follows from where fp is saved.
	if (layout->cfa_register == arch->sp && (layout->saved >> arch->fp & 1) &&
	    register_get(step->callee, arch->fp, &base)) {
		*ret = base - layout->saved_at[arch->fp];
		return true;
	}
	return false;
}

bool step_by_layout(struct unwind_step *step, const struct frame_layout *layout)
{
	uint64_t cfa;
	step_begin(step);
	if (!layout_cfa(step, layout, &cfa))
		return false;
	for_each_register(number, recoverable_registers(step->arch) & ~layout->lost) {
		if (layout->saved >> number & 1)
			restore_register(step, number, cfa + layout->saved_at[number]);
		else
			keep_register(step, number);
	}
	register_set(&step->caller, step->arch->sp, cfa);
	return step_end(step, step->arch->ra);
}

static void recover_by_cfi(struct unwind_step *step, Dwarf_Frame *row, unsigned number,
			   uint64_t cfa)
{
	Dwarf_Op scratch[3], *ops;
	size_t count;
	uint64_t result;
	if (dwarf_frame_register(row, (int)number, scratch, &ops, &count) != 0)
		return;
	if (!count) {
		// libdw reports "undefined" also for "not mentioned", which means unchanged.
		if (step->arch->callee_saved >> number & 1 || (!ops && number == step->arch->ra))
			keep_register(step, number);
	} else if (!expression_evaluate(step, ops, count, cfa, &result)) {
		return;
	} else if (expression_is_value(ops, count)) {
		register_set(&step->caller, number, result);
	} else {
		restore_register(step, number, result);
	}
}

bool step_by_cfi(struct unwind_step *step, Dwarf_Frame *row)
{
	const struct arch *arch = step->arch;
	Dwarf_Op *ops;
	size_t count;
	uint64_t cfa;
	step_begin(step);
	int return_column = dwarf_frame_info(row, NULL, NULL, &step->interrupted);
	if (return_column < 0 || dwarf_frame_cfa(row, &ops, &count) != 0 ||
	    !expression_evaluate(step, ops, count, 0, &cfa))
		return false;
	// A row may have a rule for sp itself, as in longjmp.
	register_set(&step->caller, arch->sp, cfa);
	for (unsigned number = 0; number < arch->register_count; number++)
		recover_by_cfi(step, row, number, cfa);
	if (return_column != arch->ra && !(step->caller.known >> (return_column & 31) & 1))
		keep_register(step, return_column & 31);
	return step_end(step, return_column);
}

bool step_by_frame_pointer(struct unwind_step *step)
{
	const struct arch *arch = step->arch;
	uint64_t fp, sp;
	step_begin(step);
	if (!register_get(step->callee, arch->fp, &fp) || fp % sizeof(fp) ||
	    (register_get(step->callee, arch->sp, &sp) && fp < sp) ||
	    !step_by_layout(step, &arch->frame_pointer_layout))
		return false;
	if (arch->frame_record_floats)
		step->caller.known &= ~(UINT32_C(1) << arch->sp);
	return true;
}

bool step_out_of_signal(struct unwind_step *step)
{
	const struct arch *arch = step->arch;
	uint64_t sp, value;
	step_begin(step);
	step->interrupted = true;
	if (!register_get(step->callee, arch->sp, &sp))
		return false;
	for (unsigned number = 0; number < arch->register_count; number++) {
		if (!step_load(step, sp + arch->signal_register_at[number], &value))
			return false;
		register_set(&step->caller, number, value);
	}
	return step_load(step, sp + arch->signal_pc_at, &step->caller.pc);
}
