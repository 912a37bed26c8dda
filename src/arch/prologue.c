// Finds a frame's layout by tracing from the function's entry. Values are then in terms of the
// caller's registers, so the layout is a matter of finding where each of those has gone.
#include "arch/frame.h"
#include "arch/trace.h"

static struct machine machine_at_entry(const struct decoder *decoder)
{
	const struct arch *arch = decoder->arch;
	struct machine machine = machine_start(preserved_registers(arch) | REGISTER_BIT(arch->sp));
	if (decoder->call_push_size) {
		machine.slots[arch->ra].address = value_of_register(arch->sp);
		machine.slots[arch->ra].content = value_of_register(arch->ra);
		machine.registers[arch->ra] = (struct value){ 0 };
	}
	return machine;
}

static bool has_frame(const struct arch *arch, const struct machine *machine)
{
	return !value_equal(machine->registers[arch->sp], value_of_register(arch->sp));
}

// Jump tables lie outside the code, but their targets all start with the frame of the jump. A jump
// with no frame may be a tail call instead, so it counts only if there is no other.
static bool machine_at_jump_tables(const struct trace *trace, struct machine *ret)
{
	const struct arch *arch = trace->decoder->arch;
	bool found = false, framed = false;
	vector_for_each(block, &trace->blocks) {
		if (block->exit != FLOW_COMPUTED_JUMP || has_frame(arch, &block->machine) < framed)
			continue;
		if (found && has_frame(arch, &block->machine) == framed)
			machine_merge(ret, &block->machine);
		else
			*ret = block->machine;
		found = true;
		framed = has_frame(arch, &block->machine);
	}
	return found;
}

// Whether each return gives back the stack that the function was given. If not, the trace did not
// start at an entry, or has been misled.
static bool returns_are_balanced(const struct trace *trace)
{
	const struct arch *arch = trace->decoder->arch;
	vector_for_each(block, &trace->blocks) {
		struct value sp = block->machine.registers[arch->sp];
		if (block->exit != FLOW_RETURN || !value_is_based_on(sp, arch->sp) || !sp.offset)
			continue;
		// This is how the next function looks, after a call that never returns.
		if (sp.offset > 0 || sp.offset > block->machine.highest_call)
			return false;
	}
	return true;
}

static bool find_cfa_register(const struct arch *arch, const struct machine *machine, uint8_t *ret)
{
	// A true frame pointer holds on the paths that we did not see, too.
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

static bool describe(const struct decoder *decoder, const struct machine *machine,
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
		const struct slot *slot = &machine->slots[reg];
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

bool frame_from_prologue(const struct decoder *decoder, struct code code, uint64_t entry,
			 uint64_t pc, struct frame_layout *ret)
{
	AUTO(trace_deinit) struct trace trace = { .decoder = decoder, .code = code, .pc = pc };
	struct machine machine = machine_at_entry(decoder);
	uint64_t start = entry;
	do {
		trace_add_start(&trace, start, &machine);
		while (trace_advance(&trace))
			continue;
	} while (!trace.reached_pc && machine_at_jump_tables(&trace, &machine) &&
		 trace_find_gap(&trace, entry, &start));

	return trace.reached_pc && !trace.exhausted && returns_are_balanced(&trace) &&
	       describe(decoder, &trace.at_pc, ret);
}
