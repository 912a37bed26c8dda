// Runs a thread's next few instructions in a blob, on its real registers and stack. Code that is
// building or removing a frame soon reaches a point where the caller's state is in a known place.
//
// Only whole registers and words of the stack are tracked. All paths keep the stack consistent, so
// a conditional branch is taken only to get out of a loop. A call returns at once.
#pragma once

#include "runtime/hotspot/blobs.h"

#define EMULATOR_MAX_STEPS 256

struct emulator {
	const struct jvm *jvm;
	const struct arch *arch;
	const struct jvm_blob *blob;
	struct runtime_stack *stack;
	struct registers registers;
	uint64_t first_sp;
	struct instruction next; // at the pc, once emulator_fetch() has succeeded

	// Private.
	unsigned steps, store_count;
	bool has_jumped_back; // and has taken no branch since
	struct emulated_store {
		uint64_t address, value;
		bool is_known;
	} stores[2 * EMULATOR_MAX_STEPS]; // an instruction may store a pair
	struct code code;
	uint8_t bytes[256];
};

void emulator_init(struct emulator *emulator, const struct jvm *jvm, const struct jvm_blob *blob,
		   struct runtime_stack *stack, const struct registers *registers);
// False if there is no instruction, or the limit on steps is reached.
bool emulator_fetch(struct emulator *emulator);
// Whether the fetched instruction returns, or jumps out of the blob or to an unknown address.
bool emulator_leaves(const struct emulator *emulator);
// Runs the fetched instruction.
void emulator_execute(struct emulator *emulator);
// Whether the code has written to this word of the stack.
bool emulator_has_stored(const struct emulator *emulator, uint64_t address);
bool emulator_load(struct emulator *emulator, uint64_t address, uint64_t *ret);
// If the fetched instruction jumps to the address in a register, that address; else 0.
uint64_t emulator_jump_target(const struct emulator *emulator);

// 0 if it is unknown.
static inline uint64_t emulator_get(const struct emulator *emulator, uint8_t reg)
{
	uint64_t value = 0;
	register_get(&emulator->registers, reg, &value);
	return value;
}

static inline uint64_t emulator_sp(const struct emulator *emulator)
{
	return emulator_get(emulator, emulator->arch->sp);
}
