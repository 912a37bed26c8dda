// An instruction reduced to what frame analysis needs: its effects on the general registers and on
// words of memory, and where control goes next. Each CPU has a decoder that produces this, and all
// else in the analysis is the same for every CPU.
#pragma once

#include "arch/code.h"

#define WORD_SIZE 8
#define NO_REGISTER UINT8_MAX

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, // does nothing, and may never run
	FLOW_CALL,
	FLOW_BRANCH, // to `target`, or on to the next instruction
	FLOW_JUMP, // to `target`
	FLOW_COMPUTED_JUMP, // through a jump table, or a tail call through a pointer
	FLOW_RETURN, // or what is certainly a tail call
	FLOW_STOP, // a trap, or a transfer that we cannot follow
};

// An operand of NO_REGISTER is a destination to discard, or a source that is not known.
struct register_effect {
	enum effect_kind {
		EFFECT_CONSTANT, // reg = offset
		EFFECT_MOVE, // reg = base + offset
		EFFECT_ADD, // reg = base + index
		EFFECT_SUBTRACT, // reg = base - index
		EFFECT_LOAD, // reg = the word at base + offset
		EFFECT_STORE, // the word at base + offset = reg
	} kind;
	uint8_t reg, base, index;
	int64_t offset;
};

struct instruction {
	uint8_t size;
	enum flow flow;
	uint64_t target;
	uint8_t effect_count;
	struct register_effect effects[3]; // in the order in which they happen
	uint32_t clobbered; // registers that are left with values we do not track
};

struct frame_decoder {
	const struct arch *arch;
	// How far a call moves sp: a word if it pushes the return address, or 0 with a link
	// register.
	uint8_t call_push_size;
	// Fills in `*ret`, which starts zeroed. False if there is no instruction at `address`.
	bool (*decode)(struct code code, uint64_t address, struct instruction *ret);
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
				   uint8_t reg, uint8_t base, int64_t offset)
{
	instruction->effects[instruction->effect_count++] = (struct register_effect){
		.kind = kind, .reg = reg, .base = base, .offset = offset
	};
}

static inline void instruction_add_sum(struct instruction *instruction, bool subtracts, uint8_t reg,
				       uint8_t base, uint8_t index)
{
	instruction->effects[instruction->effect_count++] = (struct register_effect){
		.kind = subtracts ? EFFECT_SUBTRACT : EFFECT_ADD,
		.reg = reg,
		.base = base,
		.index = index,
	};
}

// Frame analysis for any CPU that has a decoder; struct arch says what each function promises.
bool frame_from_prologue(const struct frame_decoder *decoder, struct code code, uint64_t entry,
			 uint64_t pc, struct frame_layout *ret);
bool frame_from_epilogue(const struct frame_decoder *decoder, struct code code, uint64_t pc,
			 struct frame_layout *ret);

// Whether a call leaves its return address in a register, and not on the stack.
static inline bool arch_has_link_register(const struct arch *arch)
{
	return !arch->decoder->call_push_size;
}
