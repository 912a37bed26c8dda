// Finds a frame's layout by tracing from the function's entry. Values are then in terms of the
// caller's registers, so the layout is a matter of finding where each of those has gone.
#include "arch/instruction.h"
#include "arch/trace.h"

static struct abstract_cpu machine_at_entry(const struct frame_decoder *decoder)
{
	const struct arch *arch = decoder->arch;
	struct abstract_cpu machine =
		machine_start(preserved_registers(arch) | REGISTER_BIT(arch->sp));
	if (decoder->call_push_size) {
		machine.slots[arch->ra].address = value_of_register(arch->sp);
		machine.slots[arch->ra].content = value_of_register(arch->ra);
		machine.registers[arch->ra] = (struct value){ 0 };
	}
	return machine;
}

static bool has_frame(const struct arch *arch, const struct abstract_cpu *machine)
{
	return !value_equal(machine->registers[arch->sp], value_of_register(arch->sp));
}

// Jump tables lie outside the code, but their targets all start with the frame of the jump. A jump
// with no frame may be a tail call instead, and the unreached code a landing pad for exceptions, so
// it counts only in a function that makes no other call.
static bool machine_at_jump_tables(const struct flow_trace *trace, struct abstract_cpu *ret)
{
	const struct arch *arch = trace->decoder->arch;
	bool found = false, framed = false, calls = false;
	vector_for_each(block, &trace->blocks) {
		calls |= block->after_call;
		if (block->exit != FLOW_COMPUTED_JUMP || has_frame(arch, &block->machine) < framed)
			continue;
		if (found && has_frame(arch, &block->machine) == framed)
			machine_merge(ret, &block->machine);
		else
			*ret = block->machine;
		found = true;
		framed = has_frame(arch, &block->machine);
	}
	return framed || (found && !calls);
}

// Whether each return gives back the stack that the function was given. If not, the trace did not
// start at an entry, or has been misled.
static bool returns_are_balanced(const struct flow_trace *trace, bool assumed_jump_table)
{
	const struct arch *arch = trace->decoder->arch;
	vector_for_each(block, &trace->blocks) {
		struct value sp = block->machine.registers[arch->sp];
		if (block->exit != FLOW_RETURN || !value_is_based_on(sp, arch->sp) || !sp.offset)
			continue;
		// This is how the next function looks, after a call that never returns.
		bool overran = sp.offset < 0 && sp.offset <= block->machine.highest_call;
		if (!overran || assumed_jump_table)
			return false;
	}
	return true;
}

static bool find_cfa_register(const struct arch *arch, const struct abstract_cpu *machine,
			      uint8_t *ret)
{
	// Prefer a true frame pointer, which is valid also on the paths that we did not see.
	struct value fp = machine->registers[arch->fp];
	bool has_record = value_equal(fp, machine->slots[arch->fp].address);
	const uint32_t choices[] = {
		has_record ? REGISTER_BIT(arch->fp) : 0,
		REGISTER_BIT(arch->sp),
		arch->callee_saved,
		UINT32_MAX,
	};
	array_for_each(choice, choices) {
		for_each_register(reg, *choice) {
			if (value_is_based_on(machine->registers[reg], arch->sp)) {
				*ret = reg;
				return true;
			}
		}
	}
	return false;
}

static bool describe(const struct frame_decoder *decoder, const struct abstract_cpu *machine,
		     struct frame_layout *ret)
{
	const struct arch *arch = decoder->arch;
	struct frame_layout layout = { 0 };
	struct value sp = machine->registers[arch->sp];
	if (!find_cfa_register(arch, machine, &layout.cfa_register) ||
	    (value_is_based_on(sp, arch->sp) && sp.offset > 0))
		return false;
	layout.cfa_offset =
		decoder->call_push_size - machine->registers[layout.cfa_register].offset;

	for_each_register(reg, preserved_registers(arch)) {
		const struct saved_slot *slot = &machine->slots[reg];
		if (value_equal(slot->content, value_of_register(reg)) &&
		    value_is_based_on(slot->address, arch->sp)) {
			layout.saved |= REGISTER_BIT(reg);
			layout.saved_at[reg] = slot->address.offset - decoder->call_push_size;
		} else if (!value_equal(machine->registers[reg], value_of_register(reg))) {
			layout.lost |= REGISTER_BIT(reg);
		}
	}
	if (layout.lost & REGISTER_BIT(arch->ra))
		return false;
	*ret = layout;
	return true;
}

static void trace_from(struct flow_trace *trace, uint64_t address,
		       const struct abstract_cpu *machine)
{
	trace_add_start(trace, address, machine);
	while (trace_advance(trace))
		continue;
}

bool frame_from_prologue(const struct frame_decoder *decoder, struct code code, uint64_t entry,
			 uint64_t pc, struct frame_layout *ret)
{
	AUTO(trace_deinit) struct flow_trace trace = { .decoder = decoder, .code = code, .pc = pc };
	struct abstract_cpu machine = machine_at_entry(decoder);
	trace_from(&trace, entry, &machine);

	// Assume that each stretch of unreached code is a jump table's target, until one leads to
	// pc. While no computed jump with a frame is known, each stretch may reveal such a jump.
	uint64_t target;
	while (!trace.reached_pc &&
	       (has_frame(decoder->arch, &machine) || machine_at_jump_tables(&trace, &machine)) &&
	       trace_find_gap(&trace, entry, &target))
		trace_from(&trace, target, &machine);

	return trace.reached_pc && !trace.exhausted &&
	       returns_are_balanced(&trace, trace.starts.count > 1) &&
	       describe(decoder, &trace.at_pc, ret);
}
