// It traces forwards, and a path ends as soon as it shows whether the frame exists: one that calls
// or removes the frame had it, and one that builds it or returns did not.
#include "runtime/v8/return_site.h"

#include "arch/instruction.h"

#define MAX_INSTRUCTIONS 400
#define MAX_BRANCHES 64
#define MAX_STORES 8
#define MAX_RESTORES 4

// A word, in terms of the state where the trace began.
struct origin {
	enum {
		ORIGIN_UNKNOWN,
		ORIGIN_REGISTER, // that register's value, plus the offset
		ORIGIN_STACK, // the word at sp plus the offset
		ORIGIN_NEW_SP, // what sp became when it last moved by an unknown amount, plus it
	} kind;
	uint8_t reg;
	int64_t offset;
};

struct lookahead_path {
	uint64_t pc;
	struct origin registers[ARCH_MAX_REGISTERS];
	struct {
		struct origin address, value;
	} stores[MAX_STORES]; // the latest ones, as a ring
	size_t store_count;
};

struct lookahead {
	const struct v8_cpu *cpu;
	const struct arch *arch;
	struct code code;
	struct lookahead_path pending[MAX_BRANCHES];
	size_t pending_count;
	uint64_t branches[MAX_BRANCHES]; // the conditional ones that were met
	size_t branch_count;
	size_t instructions;
};

static struct origin sum_of(const struct lookahead_path *path, uint8_t base, int64_t offset)
{
	if (base == NO_REGISTER || (offset && path->registers[base].kind == ORIGIN_STACK))
		return (struct origin){ ORIGIN_UNKNOWN };
	struct origin sum = path->registers[base];
	sum.offset += offset;
	return sum;
}

static struct origin word_at(const struct arch *arch, const struct lookahead_path *path,
			     struct origin address)
{
	if (address.kind == ORIGIN_UNKNOWN)
		return address;
	for (size_t age = 1; age <= MIN(path->store_count, MAX_STORES); age++) {
		const __auto_type store = &path->stores[(path->store_count - age) % MAX_STORES];
		if (store->address.kind == address.kind && store->address.reg == address.reg &&
		    store->address.offset == address.offset)
			return store->value;
	}
	if (address.kind != ORIGIN_REGISTER || address.reg != arch->sp ||
	    path->store_count > MAX_STORES)
		return (struct origin){ ORIGIN_UNKNOWN };
	return (struct origin){ ORIGIN_STACK, .offset = address.offset };
}

// For a path that had no frame, and has now found its return address and its caller's sp.
static struct v8_return_site site_without_frame(struct origin word, struct origin sp)
{
	struct v8_return_site site = {
		.pushed_size = sp.kind == ORIGIN_REGISTER ? MAX(sp.offset, 0) : 0,
	};
	if (word.kind == ORIGIN_REGISTER && !word.offset) {
		site.kind = RETURN_IN_REGISTER;
		site.reg = word.reg;
	} else if (word.kind == ORIGIN_STACK) {
		site.kind = RETURN_ON_STACK;
		site.offset = word.offset;
	} else {
		site.kind = RETURN_LOST;
		site.is_guess = true;
	}
	return site;
}

// For a path that has come to a return or a tail call.
static struct v8_return_site site_at_exit(const struct lookahead *trace,
					  const struct lookahead_path *path)
{
	const struct arch *arch = trace->arch;
	struct origin sp = path->registers[arch->sp];
	return site_without_frame(arch_has_link_register(trace->arch) ? path->registers[arch->ra] :
									word_at(arch, path, sp),
				  sp);
}

// Returns true if the effect ends the path.
static bool apply(const struct arch *arch, struct lookahead_path *path,
		  const struct register_effect *effect, struct v8_return_site *ret)
{
	struct origin sum = sum_of(path, effect->base, effect->offset);
	if (effect->kind == EFFECT_STORE) {
		if (effect->base != arch->sp)
			return false;
		const __auto_type store = &path->stores[path->store_count++ % MAX_STORES];
		store->address = sum;
		store->value = sum_of(path, effect->reg, 0);
		return false;
	}
	if (effect->reg == arch->fp && effect->kind == EFFECT_MOVE && effect->base == arch->sp) {
		struct origin slot = sum_of(path, arch->sp, effect->offset + WORD_SIZE);
		*ret = site_without_frame(word_at(arch, path, slot),
					  sum_of(path, arch->sp, effect->offset + 2 * WORD_SIZE));
		return true;
	}
	if (effect->reg == arch->fp || (effect->reg == arch->sp && effect->base == arch->fp)) {
		*ret = (struct v8_return_site){ RETURN_IN_FRAME };
		return true;
	}
	if (effect->reg != NO_REGISTER)
		path->registers[effect->reg] =
			effect->kind == EFFECT_MOVE ? sum :
			effect->kind == EFFECT_LOAD ? word_at(arch, path, sum) :
						      (struct origin){ ORIGIN_UNKNOWN };
	return false;
}

static bool execute(const struct arch *arch, struct lookahead_path *path,
		    const struct instruction *instruction, struct v8_return_site *ret)
{
	for (size_t i = 0; i < instruction->effect_count; i++) {
		if (apply(arch, path, &instruction->effects[i], ret))
			return true;
	}
	for_each_register(reg, instruction->clobbered)
		path->registers[reg].kind = ORIGIN_UNKNOWN;
	if (path->registers[arch->sp].kind == ORIGIN_UNKNOWN) {
		path->registers[arch->sp] = (struct origin){ ORIGIN_NEW_SP };
		path->store_count = 0;
	}
	return false;
}

// Leaves the taken side for later. Returns false for a branch whose sides are both dealt with.
static bool fork_path(struct lookahead *trace, const struct lookahead_path *path, uint64_t target)
{
	for (size_t i = 0; i < trace->branch_count; i++) {
		if (trace->branches[i] == path->pc)
			return false;
	}
	if (trace->branch_count < MAX_BRANCHES) {
		trace->branches[trace->branch_count++] = path->pc;
		trace->pending[trace->pending_count] = *path;
		trace->pending[trace->pending_count++].pc = target;
	}
	return true;
}

// The decoder does not count a return that also pops arguments as one.
static bool is_return(const struct lookahead *trace, uint64_t pc)
{
	struct transfer transfer;
	return trace->arch->decode_transfer(trace->code, pc, &transfer) &&
	       transfer.kind == TRANSFER_RETURN;
}

// Write barriers and conversions are called even without a frame. Such a call is out of line, and
// only restores a few registers before it jumps back.
static bool is_out_of_line_call(const struct lookahead *trace, uint64_t return_pc)
{
	struct transfer transfer;
	for (int i = 0;
	     i < MAX_RESTORES && trace->arch->decode_transfer(trace->code, return_pc, &transfer);
	     i++, return_pc += transfer.length) {
		if (transfer.kind != TRANSFER_PLAIN)
			return transfer.kind == TRANSFER_JUMP && !transfer.is_indirect &&
			       transfer.target < return_pc;
	}
	return false;
}

// With a link register, a call without a frame is one after which that register is restored alone.
static bool restores_link_register(const struct lookahead *trace, uint64_t pc)
{
	for (int i = 0; i < MAX_RESTORES; i++) {
		struct instruction next = { 0 };
		if (!trace->arch->decoder->decode(trace->code, pc, &next) || next.flow != FLOW_NEXT)
			return false;
		for (size_t n = 0; n < next.effect_count; n++) {
			if (next.effects[n].reg == trace->arch->fp)
				return false;
			if (next.effects[n].reg == trace->arch->ra)
				return next.effects[n].kind == EFFECT_LOAD;
		}
		pc += next.size;
	}
	return false;
}

static bool may_lack_frame(const struct lookahead *trace, uint64_t return_pc)
{
	return arch_has_link_register(trace->arch) ? restores_link_register(trace, return_pc) :
						     is_out_of_line_call(trace, return_pc);
}

// A failed assertion makes its call without a frame, and without saving the link register. Like a
// throw, which has a frame, it is followed by a trap.
static bool may_abort(const struct lookahead *trace, uint64_t return_pc)
{
	struct instruction next = { 0 };
	return arch_has_link_register(trace->arch) &&
	       trace->arch->decoder->decode(trace->code, return_pc, &next) &&
	       next.flow == FLOW_STOP;
}

// Returns false if the path shows nothing.
static bool follow(struct lookahead *trace, struct lookahead_path *path, struct v8_return_site *ret)
{
	const struct arch *arch = trace->arch;
	while (trace->instructions++ < MAX_INSTRUCTIONS) {
		struct instruction instruction = { 0 };
		if (!arch->decoder->decode(trace->code, path->pc, &instruction))
			return false;
		if (instruction.flow == FLOW_NEXT && execute(arch, path, &instruction, ret))
			return true;
		switch (instruction.flow) {
		case FLOW_CALL:
			if (may_lack_frame(trace, path->pc + instruction.size))
				break;
			*ret = (struct v8_return_site){
				RETURN_IN_FRAME, may_abort(trace, path->pc + instruction.size)
			};
			return true;
		case FLOW_STOP:
		case FLOW_RETURN:
			*ret = site_at_exit(trace, path);
			return instruction.flow == FLOW_RETURN || is_return(trace, path->pc);
		case FLOW_COMPUTED_JUMP: // a tail call, unless it is a switch
			*ret = site_at_exit(trace, path);
			// A stale link register looks like a return address, so no guess would do.
			if (arch_has_link_register(trace->arch))
				return v8_pattern_is_at(&trace->cpu->tail_call, trace->code,
							path->pc);
			ret->is_guess = true;
			return true;
		case FLOW_BRANCH:
			if (!fork_path(trace, path, instruction.target))
				return false;
			break;
		default:
			break;
		}
		path->pc = instruction.flow == FLOW_JUMP ? instruction.target :
							   path->pc + instruction.size;
	}
	return false;
}

bool v8_find_return_site(const struct v8_cpu *cpu, struct code code, uint64_t pc,
			 struct v8_return_site *ret)
{
	struct lookahead trace; // too large to clear
	trace.cpu = cpu;
	trace.arch = cpu->arch;
	trace.code = code;
	trace.pending_count = trace.branch_count = trace.instructions = 0;
	struct lookahead_path path = { pc };
	for (uint8_t reg = 0; reg < ARCH_MAX_REGISTERS; reg++)
		path.registers[reg] = (struct origin){ ORIGIN_REGISTER, reg };

	for (bool is_found = false;; path = trace.pending[--trace.pending_count]) {
		struct v8_return_site site;
		if (follow(&trace, &path, &site) && !(is_found && site.is_guess)) {
			*ret = site;
			is_found = true;
		}
		if (!trace.pending_count || (is_found && !ret->is_guess))
			return is_found;
	}
}
