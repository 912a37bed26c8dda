#include "runtime/hotspot/transitions.h"

#include "runtime/hotspot/emulator.h"
#include "runtime/hotspot/scopes.h"

#define LONGEST_OSR_PROLOGUE 32
#define ROUTINE_REACH KIB(16)

// Where the code has no frame: the return address is in the link register or on top of the stack.
static bool caller_without_frame(struct emulator *emulator, struct jvm_caller *ret)
{
	const struct arch *arch = emulator->arch;
	uint64_t sp = emulator_sp(emulator);
	*ret = (struct jvm_caller){ .sp = sp + arch->decoder->call_push_size,
				    .fp = emulator_get(emulator, arch->fp) };
	if (arch_has_link_register(emulator->jvm->cpu->arch))
		return sp && register_get(&emulator->registers, arch->ra, &ret->pc);
	return emulator_load(emulator, sp, &ret->pc);
}

// The frame is complete at a call that the JVM can walk from. Nothing need follow such a call.
static bool is_at_safepoint_call(const struct emulator *emulator)
{
	if (emulator->next.flow != FLOW_CALL)
		return false;
	if (emulator->blob->kind != BLOB_COMPILED)
		return true;
	uint64_t next = emulator->registers.pc + emulator->next.size;
	struct jvm_scopes scopes = jvm_scopes_of(emulator->jvm, emulator->blob);
	return jvm_scopes_find(emulator->jvm, &scopes, next).pc == next;
}

static uint32_t pushed_for_next_call(const struct emulator *emulator)
{
	return jvm_blob_pushed_for_call(emulator->jvm, emulator->blob,
					emulator->registers.pc + emulator->next.size);
}

// C1 puts the prologue for on-stack replacement in the midst of a method.
static bool is_in_osr_prologue(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc)
{
	uint64_t entry = jvm_get(jvm, blob->start, jvm->layout.nmethod.osr_entry);
	return entry >= blob->frame_complete && pc - entry < LONGEST_OSR_PROLOGUE;
}

// Runs until the frame is known to be complete, or the code leaves the blob. Returns the sp of the
// complete frame, or 0 if it gets to neither point.
static uint64_t run_to_known_state(struct emulator *emulator)
{
	const struct jvm_blob *blob = emulator->blob;
	// A prologue lowers sp to the frame's base. A method's body lowers it further for a while.
	bool is_method = blob->kind == BLOB_COMPILED;
	uint64_t pc = emulator->registers.pc;
	bool is_prologue = !is_method || pc < blob->frame_complete ||
			   is_in_osr_prologue(emulator->jvm, blob, pc);
	uint64_t base = 0;
	for (unsigned quiet = 0; emulator_sp(emulator) && emulator_fetch(emulator); quiet++) {
		uint64_t sp = emulator_sp(emulator);
		base = is_prologue ? sp : MAX(base, sp);
		if (is_at_safepoint_call(emulator))
			return base + (is_method ? 0 : pushed_for_next_call(emulator));
		if (emulator_leaves(emulator) || emulator->next.flow == FLOW_STOP ||
		    (is_prologue && emulator->registers.pc == blob->frame_complete) ||
		    (is_method && quiet >= emulator->jvm->cpu->quiet_steps))
			return base;
		emulator_execute(emulator);
		quiet = emulator_sp(emulator) == sp ? quiet : 0;
	}
	return 0;
}

// A stub that passes an exception on pops its return address, and jumps to the handler.
static bool caller_of_thrower(struct jvm *jvm, struct emulator *emulator,
			      const struct registers *first, struct jvm_caller *ret)
{
	*ret = (struct jvm_caller){ .sp = emulator_sp(emulator),
				    .fp = emulator_get(emulator, emulator->arch->fp) };
	if (ret->sp > emulator->first_sp)
		emulator_load(emulator, ret->sp - WORD_SIZE, &ret->pc);
	else
		register_get(first, jvm->cpu->throwing_pc, &ret->pc);
	return jvm_is_java_return(jvm, ret->pc);
}

enum frame_state {
	FRAME_PRESENT,
	FRAME_ABSENT,
	FRAME_IN_DOUBT,
};

// Of code that is about to leave its blob, on a CPU with a link register.
static enum frame_state state_by_link_register(struct jvm *jvm, struct emulator *emulator)
{
	const struct jvm_blob *blob = emulator->blob;
	bool is_method = blob->kind == BLOB_COMPILED;
	uint64_t pc = emulator->registers.pc, sp = emulator_sp(emulator), saved;
	uint64_t lr = emulator_get(emulator, emulator->arch->ra) & ~jvm->signature_bits;
	if (emulator->next.flow == FLOW_RETURN ||
	    (is_method && lr && sp == emulator->first_sp + blob->frame_size))
		return FRAME_ABSENT;
	// C1 also calls stubs by setting the link register and jumping.
	bool may_be_call = is_method && (!lr || (lr >= blob->code && lr < blob->code_end));
	if (!jvm_is_java_return(jvm, lr))
		return may_be_call ? FRAME_PRESENT : FRAME_IN_DOUBT;
	if (sp > emulator->first_sp || pc < blob->frame_complete ||
	    jvm_blob_is_past_body(jvm, blob, pc))
		return FRAME_ABSENT;
	// A method that has made no call still has its return address in the link register.
	if (may_be_call || (emulator_load(emulator, sp + blob->frame_size - WORD_SIZE, &saved) &&
			    (saved & ~jvm->signature_bits) == lr))
		return FRAME_IN_DOUBT;
	return FRAME_ABSENT;
}

static enum frame_state state_of(struct jvm *jvm, struct emulator *emulator)
{
	if (!emulator_leaves(emulator))
		return FRAME_PRESENT;
	if (arch_has_link_register(jvm->cpu->arch))
		return state_by_link_register(jvm, emulator);
	return jvm_is_aligned(emulator_sp(emulator)) ? FRAME_PRESENT : FRAME_ABSENT;
}

bool jvm_caller_of_framed(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			  const struct registers *registers, struct jvm_caller *ret)
{
	const struct jvm_blob *blob = &site->blob;
	struct emulator emulator;
	emulator_init(&emulator, jvm, blob, stack, registers);
	uint64_t base = run_to_known_state(&emulator);
	if (!base)
		return false;
	enum frame_state state = state_of(jvm, &emulator);
	bool is_popped = state == FRAME_ABSENT;
	if (!is_popped && emulator.next.flow == FLOW_COMPUTED_JUMP && blob->kind != BLOB_COMPILED)
		return caller_of_thrower(jvm, &emulator, registers, ret);
	if (state == FRAME_IN_DOUBT)
		return false;

	uint64_t cfa = is_popped ? emulator_sp(&emulator) + emulator.arch->decoder->call_push_size :
				   base + blob->frame_size;
	uint64_t pc_slot = cfa - WORD_SIZE, fp_slot = pc_slot - WORD_SIZE;
	if (!jvm_is_aligned(cfa))
		return false;
	if (cfa == emulator.first_sp + blob->frame_size &&
	    !emulator_has_stored(&emulator, fp_slot) && !emulator_has_stored(&emulator, pc_slot)) {
		site->rule = RULE_FIXED;
		return jvm_caller_at(stack, cfa, ret);
	}
	if (is_popped)
		return caller_without_frame(&emulator, ret);
	*ret = (struct jvm_caller){ .sp = cfa };
	emulator_load(&emulator, fp_slot, &ret->fp);
	return emulator_load(&emulator, pc_slot, &ret->pc);
}

static bool sets_frame_pointer(const struct arch *arch, const struct instruction *instruction)
{
	const struct register_effect *effect = &instruction->effects[0];
	return instruction->effect_count == 1 && effect->kind == EFFECT_MOVE &&
	       effect->reg == arch->fp && effect->base == arch->sp;
}

// An interpreted method's arguments and locals may lie between its return address and its caller's
// frame. That matters only if the caller is compiled, since any other is found by its fp.
static bool take_sender_sp(struct jvm *jvm, const struct emulator *emulator, struct jvm_caller *ret)
{
	const struct jvm_site *caller = jvm_site_at(jvm, ret->pc, true);
	if (caller && caller->blob.kind == BLOB_COMPILED)
		return register_get(&emulator->registers, jvm->cpu->sender_sp, &ret->sp);
	ret->sp = emulator->first_sp;
	return caller;
}

static bool caller_at_jump(struct jvm *jvm, struct emulator *emulator, struct jvm_caller *ret)
{
	enum blob_kind kind = emulator->blob->kind;
	bool is_found = caller_without_frame(emulator, ret);
	if (emulator->next.flow != FLOW_COMPUTED_JUMP)
		return is_found;
	// Without a link register, the interpreter returns by a jump. Its other jumps go to the
	// next bytecode, or call.
	if ((kind != BLOB_INTERPRETER || arch_has_link_register(jvm->cpu->arch)) && is_found &&
	    jvm_is_java_return(jvm, ret->pc))
		return kind != BLOB_ADAPTER || take_sender_sp(jvm, emulator, ret);
	ret->sp = emulator_sp(emulator);
	ret->pc = emulator_jump_target(emulator);
	if (!jvm_is_java_return(jvm, ret->pc))
		ret->pc = emulator_get(emulator, jvm->cpu->throwing_pc);
	// The interpreter also passes on exceptions from its calls to the JVM, through a routine.
	const struct jvm_site *caller = jvm_site_at(jvm, ret->pc, true);
	return ret->sp && caller &&
	       (caller->java_return ||
		(kind == BLOB_ROUTINES && caller->blob.kind == BLOB_INTERPRETER));
}

// The interpreter has saved the caller's fp and the return address, and is about to set fp.
static bool caller_at_entry(struct jvm *jvm, struct emulator *emulator, struct jvm_caller *ret)
{
	const struct arch *arch = emulator->arch;
	ret->fp = emulator_get(emulator, arch->fp);
	if (arch_has_link_register(jvm->cpu->arch))
		ret->pc = emulator_get(emulator, arch->ra);
	else if (!emulator_load(emulator, emulator_sp(emulator) + WORD_SIZE, &ret->pc))
		return false;
	return take_sender_sp(jvm, emulator, ret);
}

bool jvm_caller_of_frameless(struct jvm *jvm, struct runtime_stack *stack,
			     const struct jvm_site *site, const struct registers *registers,
			     struct jvm_caller *ret)
{
	struct emulator emulator;
	emulator_init(&emulator, jvm, &site->blob, stack, registers);
	while (emulator_fetch(&emulator) && emulator.next.flow != FLOW_STOP) {
		if (emulator_leaves(&emulator))
			return caller_at_jump(jvm, &emulator, ret);
		if (site->blob.kind == BLOB_INTERPRETER &&
		    sets_frame_pointer(emulator.arch, &emulator.next))
			return caller_at_entry(jvm, &emulator, ret);
		emulator_execute(&emulator);
	}
	return false;
}

// Finds a series of loads from the stack that ends by loading sp, before the code returns. Returns
// its start, or 0.
static uint64_t find_restoring_loads(const struct arch *arch, struct code code, uint64_t pc)
{
	for (uint64_t start = pc;;) {
		struct instruction next = { 0 };
		if (!arch->decoder->decode(code, pc, &next) || next.flow == FLOW_RETURN)
			return 0;
		pc += next.size;
		if (next.effects[0].kind != EFFECT_LOAD || next.effects[0].base != arch->sp)
			start = pc;
		else if (next.effects[0].reg == arch->sp)
			return start;
	}
}

static void analyze(const struct jvm *jvm, struct jvm_site *site, uint64_t pc)
{
	const struct arch *arch = jvm->cpu->arch;
	uint64_t start = pc - MIN(pc - site->blob.code, ROUTINE_REACH / 2);
	AUTO_FREE uint8_t *bytes = xmalloc(ROUTINE_REACH);
	struct code code = jvm_blob_code(jvm, &site->blob, start, bytes, ROUTINE_REACH);
	struct frame_layout layout;
	if (!arch->layout_from_epilogue(code, pc, &layout) ||
	    layout.lost & REGISTER_BIT(arch->fp)) {
		site->epilogue = find_restoring_loads(arch, code, pc);
		site->rule = site->epilogue ? RULE_REALIGNED : RULE_UNANALYZABLE;
		return;
	}
	site->rule = RULE_ANALYZED;
	site->cfa_register = layout.cfa_register;
	site->cfa_offset = layout.cfa_offset;
	site->fp_at = layout.saved & REGISTER_BIT(arch->fp) ? layout.saved_at[arch->fp] : 0;
	site->pc_at = layout.saved & REGISTER_BIT(arch->ra) ? layout.saved_at[arch->ra] : 0;
}

bool jvm_caller_of_routine(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			   const struct registers *registers, struct jvm_caller *ret)
{
	const struct arch *arch = jvm->cpu->arch;
	if (site->rule == RULE_UNKNOWN)
		analyze(jvm, site, registers->pc);
	if (site->rule == RULE_REALIGNED) {
		struct registers later = *registers;
		later.pc = site->epilogue;
		later.known &= REGISTER_BIT(arch->sp) | REGISTER_BIT(arch->fp);
		return jvm_caller_of_frameless(jvm, stack, site, &later, ret);
	}
	*ret = (struct jvm_caller){ 0 };
	if (site->rule != RULE_ANALYZED || !register_get(registers, site->cfa_register, &ret->sp))
		return false;
	ret->sp += site->cfa_offset;
	register_get(registers, arch->fp, &ret->fp);
	return (!site->fp_at || runtime_stack_load(stack, ret->sp + site->fp_at, &ret->fp)) &&
	       (site->pc_at ? runtime_stack_load(stack, ret->sp + site->pc_at, &ret->pc) :
			      register_get(registers, arch->ra, &ret->pc));
}
