#include "runtime/hotspot/emulator.h"

// Code also stores pages below sp, to provoke a stack overflow early.
#define LARGEST_PUSH 512

void emulator_init(struct emulator *emulator, const struct jvm *jvm, const struct jvm_blob *blob,
		   struct runtime_stack *stack, const struct registers *registers)
{
	emulator->jvm = jvm;
	emulator->arch = jvm->cpu->arch;
	emulator->blob = blob;
	emulator->stack = stack;
	emulator->registers = *registers;
	emulator->first_sp = emulator_sp(emulator);
	emulator->steps = emulator->store_count = 0;
	emulator->has_jumped_back = false;
	emulator->code = (struct code){ 0 };
}

bool emulator_fetch(struct emulator *emulator)
{
	uint64_t pc = emulator->registers.pc;
	if (emulator->steps == EMULATOR_MAX_STEPS)
		return false;
	if (!code_contains(emulator->code, pc) ||
	    !code_contains(emulator->code, pc + LONGEST_INSTRUCTION))
		emulator->code = jvm_blob_code(emulator->jvm, emulator->blob, pc, emulator->bytes,
					       sizeof(emulator->bytes));
	emulator->next = (struct instruction){ 0 };
	return emulator->arch->decoder->decode(emulator->code, pc, &emulator->next);
}

bool emulator_leaves(const struct emulator *emulator)
{
	const struct instruction *next = &emulator->next;
	if (next->flow == FLOW_JUMP)
		return next->target < emulator->blob->code ||
		       next->target >= emulator->blob->code_end;
	return next->flow == FLOW_RETURN || next->flow == FLOW_COMPUTED_JUMP;
}

static const struct emulated_store *find_store(const struct emulator *emulator, uint64_t address)
{
	for (unsigned i = emulator->store_count; i--;) {
		if (emulator->stores[i].address == address)
			return &emulator->stores[i];
	}
	return NULL;
}

bool emulator_has_stored(const struct emulator *emulator, uint64_t address)
{
	return find_store(emulator, address);
}

bool emulator_load(struct emulator *emulator, uint64_t address, uint64_t *ret)
{
	const struct emulated_store *store = find_store(emulator, address);
	if (!store)
		return stack_load(&emulator->stack->copy, address, ret);
	*ret = store->value;
	return store->is_known;
}

static void apply(struct emulator *emulator, const struct register_effect *effect)
{
	struct registers *registers = &emulator->registers;
	const struct arch *arch = emulator->arch;
	uint64_t base = 0, value = 0;
	bool is_known = register_get(registers, effect->base, &base);
	// Other registers may point anywhere. Some stubs replace a saved link register through fp.
	bool is_stack_base =
		effect->base == arch->sp ||
		(effect->base == arch->fp && arch_has_link_register(emulator->jvm->cpu->arch));
	bool is_on_stack = is_known && is_stack_base && effect->offset >= -LARGEST_PUSH;
	switch (effect->kind) {
	case EFFECT_STORE:
		if (!is_on_stack)
			return;
		is_known = register_get(registers, effect->reg, &value);
		emulator->stores[emulator->store_count++] =
			(struct emulated_store){ base + effect->offset, value, is_known };
		return;
	case EFFECT_LOAD:
		is_known = is_on_stack && emulator_load(emulator, base + effect->offset, &value);
		break;
	case EFFECT_MOVE:
		value = base + effect->offset;
		break;
	case EFFECT_CONSTANT:
		is_known = true;
		value = effect->offset;
		break;
	case EFFECT_ADD:
	case EFFECT_SUBTRACT:
		is_known = is_known && register_get(registers, effect->index, &value);
		value = effect->kind == EFFECT_ADD ? base + value : base - value;
	}
	if (effect->reg == NO_REGISTER)
		return;
	register_set(registers, effect->reg, value);
	registers->known &= is_known ? UINT32_MAX : ~REGISTER_BIT(effect->reg);
}

void emulator_execute(struct emulator *emulator)
{
	const struct arch *arch = emulator->arch;
	const struct instruction *next = &emulator->next;
	struct registers *registers = &emulator->registers;
	if (!emulator->jvm->cpu->execute(emulator->code, registers)) {
		for (size_t i = 0; i < next->effect_count; i++)
			apply(emulator, &next->effects[i]);
		registers->known &= next->flow == FLOW_CALL ?
					    arch->callee_saved | REGISTER_BIT(arch->sp) :
					    ~next->clobbered;
	}

	bool is_forward = next->target > registers->pc;
	bool is_taken = next->flow == FLOW_JUMP ||
			(next->flow == FLOW_BRANCH && is_forward && emulator->has_jumped_back);
	if (is_taken)
		emulator->has_jumped_back = !is_forward;
	registers->pc = is_taken ? next->target : registers->pc + next->size;
	emulator->steps++;
}

uint64_t emulator_jump_target(const struct emulator *emulator)
{
	const struct jvm_cpu *cpu = emulator->jvm->cpu;
	return emulator_get(emulator, cpu->jump_register(emulator->code, emulator->registers.pc));
}
