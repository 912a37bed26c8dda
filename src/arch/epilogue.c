// Finds a frame's layout by tracing on to the function's exits. There the registers are the
// caller's again, and their values say where each was at the start of the trace.
#include "arch/instruction.h"
#include "arch/trace.h"

// Once there is an answer, the search for an exit that contradicts it goes on for this long.
#define ENOUGH_STEPS 2000
// How far from `pc` a path may lead after a call. The cold parts of functions lie together, far
// from the rest, and many end in a call that never returns: the next one leads into another
// function.
#define NEARBY KIB(32)

// Whether the frame has just been popped, which makes a jump a tail call.
static bool frame_was_popped(const struct frame_decoder *decoder,
			     const struct abstract_cpu *machine)
{
	const struct arch *arch = decoder->arch;
	struct value sp = machine->registers[arch->sp];
	uint32_t indicators = decoder->call_push_size ? arch->callee_saved : REGISTER_BIT(arch->ra);
	for_each_register(reg, indicators) {
		struct value value = machine->registers[reg];
		int32_t depth = sp.offset - value.offset;
		if (value.kind == VALUE_LOADED && value.base == sp.base &&
		    (decoder->call_push_size ? depth == WORD_SIZE : depth > 0))
			return true;
	}
	return false;
}

static bool describe(const struct frame_decoder *decoder, const struct abstract_cpu *at_exit,
		     struct frame_layout *ret)
{
	const struct arch *arch = decoder->arch;
	struct value sp = at_exit->registers[arch->sp];
	if (sp.kind != VALUE_REGISTER)
		return false;
	// Functions make their calls from within a frame. A return at the depth of a call belongs
	// to other code, which the trace ran into because that call never returns.
	if (sp.base == arch->sp && (sp.offset < 0 || sp.offset <= at_exit->highest_call))
		return false;

	*ret = (struct frame_layout){
		.cfa_register = sp.base,
		.cfa_offset = sp.offset + decoder->call_push_size,
	};
	for_each_register(reg, preserved_registers(arch)) {
		struct value value = reg == arch->ra && decoder->call_push_size ?
					     machine_load(at_exit, sp) :
					     at_exit->registers[reg];
		// A word below sp may have been written since, by a store that we did not track.
		if (value.kind == VALUE_LOADED && value.base == sp.base &&
		    value.offset < ret->cfa_offset && (sp.base != arch->sp || value.offset >= 0)) {
			ret->saved |= REGISTER_BIT(reg);
			ret->saved_at[reg] = value.offset - ret->cfa_offset;
		} else if (!value_equal(value, value_of_register(reg))) {
			ret->lost |= REGISTER_BIT(reg);
		}
	}
	return !(ret->lost & REGISTER_BIT(arch->ra));
}

enum exit_agreement {
	NO_EXIT,
	AGREED,
	CONTRADICTED
};

static enum exit_agreement judge_exits(const struct flow_trace *trace, struct frame_layout *ret)
{
	enum exit_agreement verdict = NO_EXIT;
	vector_for_each(block, &trace->blocks) {
		struct frame_layout layout;
		if (!block->exit || !describe(trace->decoder, &block->machine, &layout) ||
		    (block->exit != FLOW_RETURN &&
		     !frame_was_popped(trace->decoder, &block->machine)))
			continue;
		if (verdict == NO_EXIT)
			*ret = layout;
		else if (layout.cfa_register == ret->cfa_register &&
			 layout.cfa_offset != ret->cfa_offset)
			return CONTRADICTED;
		verdict = AGREED;
	}
	return verdict;
}

static struct code code_near(struct code code, uint64_t pc)
{
	size_t offset = pc - code.address, start = offset - MIN(offset, NEARBY);
	struct reader r = reader_at(code.bytes, start);
	return (struct code){ reader_span(&r, MIN(r.left, 2 * NEARBY)), code.address + start };
}

bool frame_from_epilogue(const struct frame_decoder *decoder, struct code code, uint64_t pc,
			 struct frame_layout *ret)
{
	AUTO(trace_deinit) struct flow_trace trace = { .decoder = decoder, .code = code, .pc = pc };
	struct abstract_cpu machine = machine_start(UINT32_MAX);
	// `pc` may be the return address of a call that never returns.
	bool after_call = decoder->arch->follows_call(code, pc);
	if (after_call) {
		machine.highest_call = 0;
		trace.code = code_near(code, pc);
	}
	trace_add_start(&trace, pc, &machine);

	struct frame_layout layout;
	bool more = trace_advance(&trace);
	enum exit_agreement verdict = judge_exits(&trace, &layout);
	// An exit that is reached without a call is beyond doubt.
	bool certain = verdict == AGREED && !after_call;
	trace.code = code_near(code, pc);
	while (more && !certain && (verdict == NO_EXIT || trace.steps < ENOUGH_STEPS)) {
		more = trace_advance(&trace);
		verdict = judge_exits(&trace, &layout);
	}
	if (verdict != AGREED || trace.exhausted)
		return false;
	*ret = layout;
	return true;
}
