// An abstract CPU, whose registers hold expressions in terms of the registers' values where a trace
// began. It knows just enough to follow a stack frame. A machine is plain data, to copy freely.
// Private to this layer.
#pragma once

#include "arch/instruction.h"

// `base` stands for the value that this register had at the start. An unknown value is all zeroes.
struct value {
	enum value_kind {
		VALUE_UNKNOWN,
		VALUE_CONSTANT, // offset
		VALUE_REGISTER, // base + offset
		VALUE_LOADED, // the word that lay at base + offset
	} kind : 8;
	unsigned base : 8;
	int32_t offset;
};

struct abstract_cpu {
	struct value registers[ARCH_MAX_REGISTERS];
	// All that is known of memory: for each preserved register, one word that it was stored to.
	struct saved_slot {
		struct value address, content;
	} slots[ARCH_MAX_REGISTERS];
	// The highest sp at which a call was made, relative to the initial sp; else INT32_MIN.
	int32_t highest_call;
};

static inline struct value value_of_register(uint8_t reg)
{
	return (struct value){ .kind = VALUE_REGISTER, .base = reg };
}

static inline bool value_equal(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

// Whether `value` is the initial value of `base`, plus some offset.
static inline bool value_is_based_on(struct value value, uint8_t base)
{
	return value.kind == VALUE_REGISTER && value.base == base;
}

// The registers whose values a caller gets back, or returns through.
static inline uint32_t preserved_registers(const struct arch *arch)
{
	return arch->callee_saved | REGISTER_BIT(arch->ra);
}

// A machine in which each register in `known` stands for itself.
struct abstract_cpu machine_start(uint32_t known);
// Runs one instruction. A call runs until it has returned.
void machine_step(struct abstract_cpu *machine, const struct arch *arch,
		  const struct instruction *instruction);
// The word at `address`.
struct value machine_load(const struct abstract_cpu *machine, struct value address);
// Keeps only what also holds in `other`, for a point that two paths reach. True if that changed it.
bool machine_merge(struct abstract_cpu *machine, const struct abstract_cpu *other);
