#include "arch/machine.h"

// No frame is this large, and sums of such offsets cannot overflow.
#define MAX_OFFSET (INT32_C(1) << 29)

static const struct value unknown;

static struct value value_plus(struct value value, int64_t addend)
{
	if (!addend)
		return value;
	if (value.kind != VALUE_CONSTANT && value.kind != VALUE_REGISTER)
		return unknown;
	if (addend > MAX_OFFSET - value.offset || addend < -MAX_OFFSET - value.offset)
		return unknown;
	value.offset += addend;
	return value;
}

struct abstract_cpu machine_start(uint32_t known)
{
	struct abstract_cpu machine = { .highest_call = INT32_MIN };
	for_each_register(reg, known)
		machine.registers[reg] = value_of_register(reg);
	return machine;
}

static struct value get(const struct abstract_cpu *machine, uint8_t reg)
{
	return reg == NO_REGISTER ? unknown : machine->registers[reg];
}

static void set(struct abstract_cpu *machine, const struct arch *arch, uint8_t reg,
		struct value value)
{
	if (reg == NO_REGISTER)
		return;
	struct value old = machine->registers[reg];
	machine->registers[reg] = value;

	// Forget the words that are now below sp, since any signal handler may overwrite them.
	if (reg != arch->sp || value.kind != VALUE_REGISTER ||
	    (value_is_based_on(old, value.base) && value.offset <= old.offset))
		return;
	array_for_each(slot, machine->slots)
		if (value_is_based_on(slot->address, value.base) &&
		    slot->address.offset < value.offset)
			*slot = (struct saved_slot){ 0 };
}

struct value machine_load(const struct abstract_cpu *machine, struct value address)
{
	if (address.kind != VALUE_REGISTER)
		return unknown;
	array_for_each(slot, machine->slots)
		if (value_equal(slot->address, address))
			return slot->content;
	address.kind = VALUE_LOADED;
	return address;
}

static void store(struct abstract_cpu *machine, const struct arch *arch, struct value address,
		  uint8_t reg)
{
	if (address.kind != VALUE_REGISTER)
		return;
	struct value content = get(machine, reg);
	array_for_each(slot, machine->slots)
		if (value_is_based_on(slot->address, address.base) &&
		    abs(slot->address.offset - address.offset) < WORD_SIZE)
			*slot = (struct saved_slot){ 0 };

	// A register may be saved by way of another.
	if (content.kind == VALUE_REGISTER && !content.offset &&
	    preserved_registers(arch) & REGISTER_BIT(content.base))
		reg = content.base;
	if (reg == NO_REGISTER || !(preserved_registers(arch) & REGISTER_BIT(reg)))
		return;
	// The first store is the one that saves the register; later ones are spills. A jmp_buf or
	// the like will not do, since its owner may change it.
	struct saved_slot *slot = &machine->slots[reg];
	if (!slot->address.kind && (address.base == arch->sp || address.base == arch->fp))
		*slot = (struct saved_slot){ address, content };
}

static void apply(struct abstract_cpu *machine, const struct arch *arch,
		  const struct register_effect *effect)
{
	struct value base = get(machine, effect->base), index = get(machine, effect->index);
	struct value result = unknown;
	switch (effect->kind) {
	case EFFECT_CONSTANT:
		result = value_plus((struct value){ .kind = VALUE_CONSTANT }, effect->offset);
		break;
	case EFFECT_MOVE:
		result = value_plus(base, effect->offset);
		break;
	case EFFECT_ADD:
		if (index.kind == VALUE_CONSTANT)
			result = value_plus(base, index.offset);
		break;
	case EFFECT_SUBTRACT:
		if (index.kind == VALUE_CONSTANT)
			result = value_plus(base, -index.offset);
		break;
	case EFFECT_LOAD:
		result = machine_load(machine, value_plus(base, effect->offset));
		break;
	case EFFECT_STORE:
		store(machine, arch, value_plus(base, effect->offset), effect->reg);
		return;
	}
	set(machine, arch, effect->reg, result);
}

void machine_step(struct abstract_cpu *machine, const struct arch *arch,
		  const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->effect_count; i++)
		apply(machine, arch, &instruction->effects[i]);

	uint32_t clobbered = instruction->clobbered;
	if (instruction->flow == FLOW_CALL) {
		clobbered |= ~(arch->callee_saved | REGISTER_BIT(arch->sp));
		struct value sp = machine->registers[arch->sp];
		if (value_is_based_on(sp, arch->sp))
			machine->highest_call = MAX(machine->highest_call, sp.offset);
	}
	for_each_register(reg, clobbered)
		machine->registers[reg] = unknown;
}

static bool merge_value(struct value *value, struct value other)
{
	if (!value->kind || value_equal(*value, other))
		return false;
	*value = unknown;
	return true;
}

bool machine_merge(struct abstract_cpu *machine, const struct abstract_cpu *other)
{
	bool changed = other->highest_call > machine->highest_call;
	machine->highest_call = MAX(machine->highest_call, other->highest_call);
	for (size_t reg = 0; reg < ARCH_MAX_REGISTERS; reg++) {
		struct saved_slot *slot = &machine->slots[reg];
		changed |= merge_value(&machine->registers[reg], other->registers[reg]);
		changed |= merge_value(&slot->address, other->slots[reg].address);
		changed |= merge_value(&slot->content,
				       slot->address.kind ? other->slots[reg].content : unknown);
	}
	return changed;
}
