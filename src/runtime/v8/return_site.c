// It traces forwards, and a path ends as soon as it shows whether the frame exists: one that calls
// or removes the frame had it, and one that builds it or returns did not.
#include "runtime/v8/return_site.h"

#include "arch/instruction.h"

#define MAX_INSTRUCTIONS 400
#define MAX_BRANCHES 32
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

// For a path that had no frame, and has now come to where its return address is at sp + `offset`.
static struct v8_return_site site_without_frame(const struct arch *arch,
						const struct lookahead_path *path, int64_t offset)
{
	struct origin word = word_at(arch, path, sum_of(path, arch->sp, offset));
	if (word.kind == ORIGIN_REGISTER && !word.offset)
		return (struct v8_return_site){ RETURN_IN_REGISTER, .reg = word.reg };
	if (word.kind == ORIGIN_STACK)
		return (struct v8_return_site){ RETURN_ON_STACK, .offset = word.offset };
	return (struct v8_return_site){ RETURN_SHIFTING, .is_guess = true };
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
		*ret = site_without_frame(arch, path, effect->offset + WORD_SIZE);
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
			if (is_out_of_line_call(trace, path->pc + instruction.size))
				break;
			*ret = (struct v8_return_site){ RETURN_IN_FRAME };
			return true;
		case FLOW_STOP:
		case FLOW_RETURN:
			*ret = site_without_frame(arch, path, 0);
			return instruction.flow == FLOW_RETURN || is_return(trace, path->pc);
		case FLOW_COMPUTED_JUMP: // a tail call, unless it is a switch
			*ret = site_without_frame(arch, path, 0);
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

bool v8_find_return_site(const struct arch *arch, struct code code, uint64_t pc,
			 struct v8_return_site *ret)
{
	struct lookahead trace; // too large to clear
	trace.arch = arch;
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
