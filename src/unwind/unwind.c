// The fast path tracks only pc, sp and fp, which is all that compiled code usually needs. Any other
// frame takes the slow path, which first recovers the other registers by stepping through the fast
// path's frames again.
#include "unwind/unwind.h"

#include "base/lock.h"
#include "unwind/entry.h"
#include "unwind/rule.h"
#include "unwind/step.h"

// How often the stack pointer may move the wrong way, as it can where a thread changes stacks.
#define MAX_STACK_SWITCHES 8
#define CACHE_LINE 64
#define READ_AHEAD 1024

struct walk {
	const struct unwind_request *request;
	struct unwind_frame *frames;
	size_t capacity;
	struct unwind_result result;
	struct stack_copy stack;
	uint64_t signature_bits;

	struct rule rule; // of the last frame
	struct registers registers; // of the frame with the index `registers_of`
	size_t registers_of;
	uint64_t sp; // of the last frame that had one
	unsigned stack_switches;
};

// A possible next frame, with the rule for finding its own caller.
struct unwind_candidate {
	struct unwind_frame frame;
	struct rule rule;
};

static ALWAYS_INLINE struct unwind_candidate look_up(const struct walk *walk,
						     struct unwind_mapping *mapping, uint64_t pc,
						     bool is_return)
{
	uint64_t inside = pc - is_return;
	if (!mapping || inside - mapping->start >= mapping->end - mapping->start)
		mapping = walk->request->find_mapping(walk->request->context, inside);
	struct unwind_candidate found = {
		.frame = { .pc = pc, .mapping = mapping, .is_return = is_return },
		// Mapped code that cannot be read is assumed to follow a call.
		.rule = { .kind = RULE_NONE, .follows_call = mapping != NULL },
	};
	const struct unwind_handover *handover = walk->request->handover;
	if (unlikely(handover) && handover->claims(handover->context, inside, mapping))
		found.rule.kind = RULE_HANDOVER;
	else if (likely(mapping && mapping->table))
		found.rule = rule_at(walk->request->cache, mapping->table, pc - mapping->bias,
				     is_return);
	return found;
}

static struct unwind_frame *last_frame(const struct walk *walk)
{
	return &walk->frames[walk->result.depth - 1];
}

static bool is_fast(struct rule rule)
{
	return rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP;
}

static void walk_fast(struct walk *walk)
{
	const struct arch *arch = walk->request->arch;
	struct stack_copy *stack = &walk->stack;
	struct unwind_frame *frame = last_frame(walk), *limit = walk->frames + walk->capacity - 1;
	struct rule rule = walk->rule;
	uint64_t sp, fp = 0, ra;
	if (!register_get(&walk->registers, arch->sp, &sp))
		return;
	register_get(&walk->registers, arch->fp, &fp);

	for (uint64_t fetched = sp; is_fast(rule) && frame < limit;) {
		for (fetched = MAX(fetched, sp); fetched - sp < READ_AHEAD; fetched += CACHE_LINE)
			stack_prefetch(stack, fetched);
		uint64_t cfa = (rule.kind == RULE_FROM_SP ? sp : fp) + rule.cfa_offset;
		if (cfa <= sp || !stack_load(stack, cfa + rule.ra_at, &ra) ||
		    (rule.fp_at && !stack_load(stack, cfa + rule.fp_at, &fp)))
			break;
		struct unwind_candidate next =
			look_up(walk, frame->mapping, ra & ~walk->signature_bits, true);
		if (unlikely(!next.rule.follows_call))
			break;
		next.frame.sp = cfa;
		next.frame.fp = fp;
		*++frame = next.frame;
		rule = next.rule;
		sp = cfa;
	}
	walk->result.depth = frame - walk->frames + 1;
	walk->rule = rule;
	walk->sp = sp;
}

static struct unwind_step step_from(struct walk *walk)
{
	struct unwind_step step;
	step.arch = walk->request->arch;
	step.stack = &walk->stack;
	step.callee = &walk->registers;
	step.signature_bits = walk->signature_bits;
	step.missing = 0;
	return step;
}

static bool step_by_table(struct unwind_step *step, struct unwind_table *table, struct rule rule)
{
	SCOPED_LOCK(&table->lock);
	if (rule.kind == RULE_CFI_ROW)
		return step_by_cfi(step, table->rows.items[rule.index]);
	return step_by_layout(step, &table->layouts.items[rule.index]);
}

static bool step_by_rule(struct unwind_step *step, const struct unwind_frame *frame,
			 struct rule rule)
{
	switch (rule.kind) {
	case RULE_FROM_SP:
	case RULE_FROM_FP:
	case RULE_LAYOUT:
	case RULE_CFI_ROW:
		return step_by_table(step, frame->mapping->table, rule);
	case RULE_SIGNAL:
		return step_out_of_signal(step);
	default:
		return false;
	}
}

static void recover_registers(struct walk *walk)
{
	for (; walk->registers_of + 1 < walk->result.depth; walk->registers_of++) {
		const struct unwind_frame *frame = &walk->frames[walk->registers_of];
		struct rule rule = look_up(walk, frame->mapping, frame->pc, frame->is_return).rule;
		struct unwind_step step = step_from(walk);
		if (step_by_rule(&step, frame, rule))
			walk->registers = step.caller;
		else
			walk->registers.known = 0;
	}
}

static struct unwind_candidate caller_of(const struct walk *walk, const struct unwind_step *step)
{
	return look_up(walk, NULL, step->caller.pc, !step->interrupted);
}

static bool is_plausible(const struct walk *walk, const struct unwind_step *step)
{
	struct rule rule = caller_of(walk, step).rule;
	return rule.follows_call || rule.kind == RULE_SIGNAL;
}

static bool moves_outwards(const struct walk *walk, const struct unwind_step *step)
{
	const struct arch *arch = step->arch;
	uint64_t before, after;
	if (register_get(step->callee, arch->sp, &before) &&
	    register_get(&step->caller, arch->sp, &after))
		return after > before || (after == before && !last_frame(walk)->is_return &&
					  step->caller.pc != last_frame(walk)->pc);
	return !register_get(step->callee, arch->fp, &before) ||
	       !register_get(&step->caller, arch->fp, &after) || after > before || !after;
}

// Makes the step's caller the last frame.
static bool advance(struct walk *walk, const struct unwind_step *step)
{
	if (!moves_outwards(walk, step) && (step->caller.pc == last_frame(walk)->pc ||
					    ++walk->stack_switches > MAX_STACK_SWITCHES))
		return false;
	struct unwind_candidate next = caller_of(walk, step);
	// No call precedes these two kinds of address, so each is named as it is, not by pc - 1.
	if (next.rule.kind == RULE_SIGNAL || next.rule.kind == RULE_FAKE_RETURN)
		next.frame.is_return = false;
	walk->registers_of = walk->result.depth++;
	next.frame.sp = step->caller.value[step->arch->sp];
	register_get(&step->caller, step->arch->fp, &next.frame.fp);
	walk->frames[walk->registers_of] = next.frame;
	walk->rule = next.rule;
	walk->registers = step->caller;
	return true;
}

static struct guess guess_last_frame(const struct walk *walk, struct frame_layout *ret_layout)
{
	const struct unwind_frame *frame = last_frame(walk);
	if (!frame->mapping || !frame->mapping->table)
		return (struct guess){ 0 };
	return guess_at(frame->mapping->table, frame->pc - frame->mapping->bias, frame->is_return,
			ret_layout);
}

// If a guessed return address is a function's start, it is more likely a function pointer than the
// bottom of the stack, unless that function is known to begin stacks.
static bool confirms_guess(const struct walk *walk, const struct unwind_step *step)
{
	if (!moves_outwards(walk, step))
		return false;
	if (is_plausible(walk, step))
		return true;
	struct unwind_frame next = caller_of(walk, step).frame;
	return next.mapping && next.mapping->table &&
	       guess_at(next.mapping->table, next.pc - next.mapping->bias, false, NULL).is_entry;
}

// An interpreter such as HotSpot's pushes return addresses that follow no call. Such an address is
// accepted if it is in generated code, and the chain of frame pointers goes on from there.
static bool continues_chain(const struct walk *walk, const struct unwind_step *step)
{
	const struct unwind_mapping *mapping = caller_of(walk, step).frame.mapping;
	uint64_t before, after, next;
	return mapping && mapping->table && !mapping->table->image &&
	       register_get(step->callee, step->arch->fp, &before) &&
	       register_get(&step->caller, step->arch->fp, &after) && after > before &&
	       stack_load(step->stack, after, &next);
}

// A call through a null pointer faults before anything runs, so the frame is as at any entry.
static bool step_out_of_null_call(struct unwind_step *step, const struct unwind_frame *frame)
{
	return !frame->pc && !frame->is_return && step_by_layout(step, &step->arch->entry_layout);
}

// Returns whether it added a frame.
static bool step_slowly(struct walk *walk)
{
	const struct unwind_frame *frame = last_frame(walk);
	recover_registers(walk);
	struct unwind_step by_rule = step_from(walk), guessed = step_from(walk);

	bool has_caller =
		step_by_rule(&by_rule, frame, walk->rule) || step_out_of_null_call(&by_rule, frame);
	// A signal can interrupt anywhere, even at an address with no code.
	if (has_caller && (by_rule.interrupted || is_plausible(walk, &by_rule)))
		return advance(walk, &by_rule);

	// Hand-written code often has wrong CFI, so try analysing the code even where there is CFI.
	struct frame_layout layout;
	struct guess guess = guess_last_frame(walk, &layout);
	if (guess.has_layout && !by_rule.missing && step_by_layout(&guessed, &layout) &&
	    confirms_guess(walk, &guessed))
		return advance(walk, &guessed);

	// By convention, a return address of zero ends a stack.
	bool ends_here = has_caller && !by_rule.caller.pc;
	if (ends_here || guess.is_entry) {
		walk->result.whole = true;
		return false;
	}
	// Not every return address comes from a call: runtimes push some by hand.
	if (has_caller && caller_of(walk, &by_rule).frame.mapping)
		return advance(walk, &by_rule);

	walk->result.missing = by_rule.missing ?: guessed.missing;
	if (walk->rule.kind != RULE_NONE || !frame->mapping || walk->result.missing)
		return false;
	if (step_by_frame_pointer(&guessed) &&
	    (confirms_guess(walk, &guessed) || continues_chain(walk, &guessed)))
		return advance(walk, &guessed);
	walk->result.missing = guessed.missing;
	return false;
}

// No code lies above both the highest mapping and the stack, so any higher bit belongs to the
// signature.
uint64_t unwind_signature_bits(const struct unwind_request *request)
{
	const struct arch *arch = request->arch;
	if (!arch->least_address_mask)
		return ~arch->address_mask;
	uint64_t used = arch->least_address_mask | request->registers->value[arch->sp] |
			(request->code_end ? request->code_end - 1 : 0);
	return ~(UINT64_MAX >> __builtin_clzll(used & arch->address_mask));
}

static bool stack_matches_pc(const struct walk *walk, struct unwind_candidate first)
{
	uint64_t pc = first.frame.pc, later_pc = walk->request->later_pc;
	if (likely(!later_pc) || later_pc == pc)
		return true;
	struct unwind_candidate later = look_up(walk, NULL, later_pc, false);
	const struct unwind_mapping *mapping = first.frame.mapping;
	return is_fast(first.rule) && later.frame.mapping == mapping &&
	       later.rule.kind == first.rule.kind && later.rule.index == first.rule.index &&
	       entry_same_function(mapping->table->image, pc - mapping->bias,
				   later_pc - mapping->bias);
}

static void hand_over(struct walk *walk, struct unwind_handover *handover)
{
	handover->is_reached = walk->rule.kind == RULE_HANDOVER;
	if (handover->is_reached) {
		recover_registers(walk);
		handover->registers = walk->registers;
		handover->registers.pc = last_frame(walk)->pc;
	}
	*handover->stack = walk->stack;
}

struct unwind_result unwind(const struct unwind_request *request, struct unwind_frame *frames,
			    size_t capacity)
{
	struct walk walk = {
		.request = request,
		.frames = frames,
		.capacity = capacity,
		.result.depth = 1,
		.stack = request->stack,
		.signature_bits = unwind_signature_bits(request),
		.registers = *request->registers,
	};
	// Without a link register, expressions read pc from the return address column.
	if (!(walk.registers.known >> request->arch->ra & 1))
		register_set(&walk.registers, request->arch->ra, walk.registers.pc);
	struct unwind_candidate first =
		look_up(&walk, NULL, walk.registers.pc, request->starts_at_return);
	if (first.rule.kind == RULE_SIGNAL)
		first.frame.is_return = false;
	if (first.frame.is_return && !first.rule.follows_call)
		return (struct unwind_result){ 0 };
	frames[0] = first.frame;
	frames[0].sp = walk.registers.value[request->arch->sp];
	register_get(&walk.registers, request->arch->fp, &frames[0].fp);
	walk.rule = first.rule;
	if (!stack_matches_pc(&walk, first))
		return walk.result;

	do {
		walk_fast(&walk);
		walk.result.whole =
			walk.rule.kind == RULE_OUTERMOST || walk.rule.kind == RULE_FAKE_RETURN;
	} while (!walk.result.whole && walk.result.depth < capacity &&
		 walk.rule.kind != RULE_HANDOVER && step_slowly(&walk));
	if (unlikely(request->handover))
		hand_over(&walk, request->handover);
	uint64_t innermost_sp = request->registers->value[request->arch->sp];
	walk.result.extent = walk.stack_switches ? UINT64_MAX : walk.sp - innermost_sp;
	return walk.result;
}

// Whether the frame pointer still points at an outer frame's record, so that a callchain skips this
// frame's caller.
static bool hides_caller(const struct arch *arch, struct rule rule)
{
	return rule.kind == RULE_SIGNAL || rule.kind == RULE_OPAQUE ||
	       (rule.kind == RULE_FROM_SP && !rule.has_frame_record &&
		!(rule.fp_at && arch->frame_record_floats));
}

struct unwind_result unwind_check_chain(const struct unwind_request *request, struct span chain,
					struct unwind_frame *frames, size_t capacity)
{
	struct walk walk = { .request = request, .frames = frames, .rule.kind = RULE_NONE };
	struct unwind_result *result = &walk.result;
	bool is_at_entry = false;
	for (struct reader r = reader_at(chain, 0);
	     r.left >= sizeof(uint64_t) && result->depth < capacity && !is_at_entry;) {
		struct unwind_candidate next =
			look_up(&walk, NULL, reader_u64(&r), result->depth > 0);
		if (next.rule.kind == RULE_SIGNAL || next.rule.kind == RULE_FAKE_RETURN)
			next.frame.is_return = false;
		frames[result->depth++] = next.frame;
		is_at_entry =
			next.rule.kind == RULE_OUTERMOST || next.rule.kind == RULE_FAKE_RETURN;
		// Some runtimes push the address of their entry code by hand.
		if (next.frame.is_return && !next.rule.follows_call && !is_at_entry &&
		    !guess_last_frame(&walk, NULL).is_entry) {
			result->depth--;
			break;
		}
		result->has_gaps |= hides_caller(request->arch, walk.rule);
		walk.rule = next.rule;
	}
	is_at_entry = is_at_entry || (result->depth && guess_last_frame(&walk, NULL).is_entry);
	result->whole = is_at_entry && !result->has_gaps;
	return *result;
}
