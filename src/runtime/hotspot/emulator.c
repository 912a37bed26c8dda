#include "runtime/hotspot/emulator.h"

#define STACK_ALIGNMENT 16
// Code also stores pages below sp, to provoke a stack overflow early.
#define RED_ZONE 128

void emulator_init(struct emulator *emulator, const struct jvm *jvm, const struct jvm_blob *blob,
		   struct runtime_stack *stack, const struct registers *registers)
{
	emulator->jvm = jvm;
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
	uint64_t pc = emulator->registers.pc, sp;
	if (emulator->steps == EMULATOR_MAX_STEPS ||
	    !register_get(&emulator->registers, JVM_SP, &sp))
		return false;
	if (!code_contains(emulator->code, pc) ||
	    !code_contains(emulator->code, pc + LONGEST_INSTRUCTION))
		emulator->code = jvm_blob_code(emulator->jvm, emulator->blob, pc, emulator->bytes,
					       sizeof(emulator->bytes));
	emulator->next = (struct instruction){ 0 };
	return arch_x86_64.decoder->decode(emulator->code, pc, &emulator->next);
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
	uint64_t base = 0, value = 0;
	bool is_known = register_get(registers, effect->base, &base);
	// Other registers may point anywhere.
	bool is_on_stack = is_known && effect->base == JVM_SP && effect->offset >= -RED_ZONE;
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
	default:
		is_known = false;
	}
	if (effect->reg == NO_REGISTER)
		return;
	register_set(registers, effect->reg, value);
	registers->known &= is_known ? UINT32_MAX : ~REGISTER_BIT(effect->reg);
}

void emulator_execute(struct emulator *emulator)
{
	static const uint8_t align_sp[] = { 0x48, 0x83, 0xe4, 0xf0 }; // and rsp, -16
	const struct instruction *next = &emulator->next;
	struct registers *registers = &emulator->registers;
	for (size_t i = 0; i < next->effect_count; i++)
		apply(emulator, &next->effects[i]);
	if (code_matches(emulator->code, registers->pc, align_sp, sizeof(align_sp)))
		registers->value[JVM_SP] -= emulator_sp(emulator) % STACK_ALIGNMENT;
	else if (next->flow == FLOW_CALL)
		registers->known &= arch_x86_64.callee_saved | REGISTER_BIT(JVM_SP);
	else
		registers->known &= ~next->clobbered;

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
	static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	struct reader r = code_reader(emulator->code, emulator->registers.pc);
	bool is_extended = emulator->next.size == 3 && reader_u8(&r) == 0x41;
	uint16_t opcode = reader_u16(&r);
	uint8_t low_bits = opcode >> 8 & 7;
	uint64_t target = 0;
	if ((opcode & 0xf8ff) == 0xe0ff)
		register_get(&emulator->registers,
			     is_extended ? 8 + low_bits : dwarf_numbers[low_bits], &target);
	return target;
}
