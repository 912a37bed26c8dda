#include "runtime/hotspot/transitions.h"

#include "runtime/hotspot/emulator.h"
#include "runtime/hotspot/scopes.h"

// No sequence that saves registers, or removes a frame, leaves sp alone for so many instructions.
#define QUIET_STEPS 40
#define LONGEST_OSR_PROLOGUE 32
#define ROUTINE_REACH KIB(16)

// Where the return address is on top of the emulated stack.
static bool caller_on_top(struct emulator *emulator, struct jvm_caller *ret)
{
	*ret = (struct jvm_caller){ .sp = emulator_sp(emulator) + WORD_SIZE };
	register_get(&emulator->registers, JVM_FP, &ret->fp);
	return emulator_load(emulator, emulator_sp(emulator), &ret->pc);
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
	for (unsigned quiet = 0; emulator_fetch(emulator); quiet++) {
		uint64_t sp = emulator_sp(emulator);
		base = is_prologue ? sp : MAX(base, sp);
		if (emulator_leaves(emulator) || emulator->next.flow == FLOW_STOP ||
		    is_at_safepoint_call(emulator) ||
		    (is_prologue && emulator->registers.pc == blob->frame_complete) ||
		    (is_method && quiet >= QUIET_STEPS))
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
	*ret = (struct jvm_caller){ .sp = emulator_sp(emulator) };
	register_get(&emulator->registers, JVM_FP, &ret->fp);
	if (ret->sp > emulator->first_sp)
		emulator_load(emulator, ret->sp - WORD_SIZE, &ret->pc);
	else
		register_get(first, JVM_RDX, &ret->pc);
	return jvm_is_java_return(jvm, ret->pc);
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
	bool is_popped = emulator_leaves(&emulator) && !jvm_is_aligned(emulator_sp(&emulator));
	if (!is_popped && emulator.next.flow == FLOW_COMPUTED_JUMP && blob->kind != BLOB_COMPILED)
		return caller_of_thrower(jvm, &emulator, registers, ret);

	uint64_t cfa = is_popped ? emulator_sp(&emulator) + WORD_SIZE : base + blob->frame_size;
	uint64_t pc_slot = cfa - WORD_SIZE, fp_slot = pc_slot - WORD_SIZE;
	if (!jvm_is_aligned(cfa))
		return false;
	if (cfa == emulator.first_sp + blob->frame_size &&
	    !emulator_has_stored(&emulator, fp_slot) && !emulator_has_stored(&emulator, pc_slot)) {
		site->rule = FRAME_FIXED;
		return jvm_caller_at(stack, cfa, ret);
	}
	if (is_popped)
		return caller_on_top(&emulator, ret);
	*ret = (struct jvm_caller){ .sp = cfa };
	emulator_load(&emulator, fp_slot, &ret->fp);
	return emulator_load(&emulator, pc_slot, &ret->pc);
}

static bool sets_frame_pointer(const struct instruction *instruction)
{
	const struct register_effect *effect = &instruction->effects[0];
	return instruction->effect_count == 1 && effect->kind == EFFECT_MOVE &&
	       effect->reg == JVM_FP && effect->base == JVM_SP;
}

// An interpreted method's arguments and locals may lie between its return address and its caller's
// frame. That matters only if the caller is compiled, since any other is found by its fp.
static bool take_sender_sp(struct jvm *jvm, const struct emulator *emulator, struct jvm_caller *ret)
{
	const struct jvm_site *caller = jvm_site_at(jvm, ret->pc, true);
	if (caller && caller->blob.kind == BLOB_COMPILED)
		return register_get(&emulator->registers, JVM_R13, &ret->sp);
	ret->sp = emulator->first_sp;
	return caller;
}

static bool caller_at_jump(struct jvm *jvm, struct emulator *emulator, struct jvm_caller *ret)
{
	enum blob_kind kind = emulator->blob->kind;
	bool is_on_top = caller_on_top(emulator, ret);
	if (emulator->next.flow != FLOW_COMPUTED_JUMP)
		return is_on_top;
	uint64_t target = emulator_jump_target(emulator);
	// Only the interpreter returns by a jump. Its other jumps go to the next bytecode, or call.
	if (kind != BLOB_INTERPRETER && is_on_top && jvm_is_java_return(jvm, ret->pc))
		return kind != BLOB_ADAPTER || take_sender_sp(jvm, emulator, ret);
	ret->sp = emulator_sp(emulator);
	ret->pc = target;
	return jvm_is_java_return(jvm, ret->pc) ||
	       (register_get(&emulator->registers, JVM_RDX, &ret->pc) &&
		jvm_is_java_return(jvm, ret->pc));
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
		if (site->blob.kind == BLOB_INTERPRETER && sets_frame_pointer(&emulator.next)) {
			uint64_t sp = emulator_sp(&emulator);
			ret->sp = sp + 2 * WORD_SIZE;
			return emulator_load(&emulator, sp, &ret->fp) &&
			       emulator_load(&emulator, sp + WORD_SIZE, &ret->pc) &&
			       take_sender_sp(jvm, &emulator, ret);
		}
		emulator_execute(&emulator);
	}
	return false;
}

// Finds a series of loads from the stack that ends by loading sp, before the code returns. Returns
// its start, or 0.
static uint64_t find_restoring_loads(struct code code, uint64_t pc)
{
	for (uint64_t start = pc;;) {
		struct instruction next = { 0 };
		if (!arch_x86_64.decoder->decode(code, pc, &next) || next.flow == FLOW_RETURN)
			return 0;
		pc += next.size;
		if (next.effects[0].kind != EFFECT_LOAD || next.effects[0].base != JVM_SP)
			start = pc;
		else if (next.effects[0].reg == JVM_SP)
			return start;
	}
}

static void analyze(const struct jvm *jvm, struct jvm_site *site, uint64_t pc)
{
	uint64_t start = pc - MIN(pc - site->blob.code, ROUTINE_REACH / 2);
	AUTO_FREE uint8_t *bytes = xmalloc(ROUTINE_REACH);
	struct code code = jvm_blob_code(jvm, &site->blob, start, bytes, ROUTINE_REACH);
	struct frame_layout layout;
	if (!arch_x86_64.layout_from_epilogue(code, pc, &layout) ||
	    layout.lost & REGISTER_BIT(JVM_FP)) {
		site->epilogue = find_restoring_loads(code, pc);
		site->rule = site->epilogue ? FRAME_REALIGNED : FRAME_UNANALYZABLE;
		return;
	}
	site->rule = FRAME_ANALYZED;
	site->cfa_register = layout.cfa_register;
	site->cfa_offset = layout.cfa_offset;
	site->fp_at = layout.saved & REGISTER_BIT(JVM_FP) ? layout.saved_at[JVM_FP] : 0;
}

bool jvm_caller_of_routine(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			   const struct registers *registers, struct jvm_caller *ret)
{
	if (site->rule == FRAME_UNKNOWN)
		analyze(jvm, site, registers->pc);
	if (site->rule == FRAME_REALIGNED) {
		struct registers later = *registers;
		later.pc = site->epilogue;
		later.known &= REGISTER_BIT(JVM_SP) | REGISTER_BIT(JVM_FP);
		return jvm_caller_of_frameless(jvm, stack, site, &later, ret);
	}
	*ret = (struct jvm_caller){ 0 };
	if (site->rule != FRAME_ANALYZED || !register_get(registers, site->cfa_register, &ret->sp))
		return false;
	ret->sp += site->cfa_offset;
	register_get(registers, JVM_FP, &ret->fp);
	return (!site->fp_at || runtime_stack_load(stack, ret->sp + site->fp_at, &ret->fp)) &&
	       runtime_stack_load(stack, ret->sp - WORD_SIZE, &ret->pc);
}
