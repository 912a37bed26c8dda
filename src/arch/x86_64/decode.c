// Reduces x86-64 instructions to their effects on a frame.
#include <Zydis/Zydis.h>

#include "arch/instruction.h"
#include "arch/x86_64/x86_64.h"

// The DWARF number of a whole general register.
static uint8_t register_number(ZydisRegister reg)
{
	static const uint8_t numbers[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
					   R8,	R9,  R10, R11, R12, R13, R14, R15 };
	bool is_general = reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15;
	return is_general ? numbers[reg - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}

static uint8_t whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value) :
							      NO_REGISTER;
}

// The register that `operand` is a part of.
static uint8_t enclosing_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return NO_REGISTER;
	return register_number(
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
}

// The base of an address that is one register plus a displacement.
static uint8_t plain_base(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return NO_REGISTER;
	return register_number(operand->mem.base);
}

static void push(struct instruction *ret, uint8_t reg)
{
	instruction_add(ret, EFFECT_STORE, reg, RSP, -WORD_SIZE);
	instruction_add(ret, EFFECT_MOVE, RSP, RSP, -WORD_SIZE);
}

static void pop(struct instruction *ret, uint8_t reg)
{
	instruction_add(ret, EFFECT_LOAD, reg, RSP, 0);
	if (reg != RSP)
		instruction_add(ret, EFFECT_MOVE, RSP, RSP, WORD_SIZE);
}

static void decode_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from,
			struct instruction *ret)
{
	if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
		instruction_add(ret, EFFECT_STORE, whole_register(from), plain_base(to),
				to->mem.disp.value);
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		instruction_add(ret, EFFECT_LOAD, whole_register(to), plain_base(from),
				from->mem.disp.value);
	else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		instruction_add(ret, EFFECT_CONSTANT, whole_register(to), 0, from->imm.value.s);
	else
		instruction_add(ret, EFFECT_MOVE, whole_register(to), whole_register(from), 0);
}

// Describes the instructions that build and remove frames, all of which work on whole words.
static void decode_effects(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
			   struct instruction *ret)
{
	const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
	uint8_t reg = whole_register(to);
	bool subtracts = mnemonic == ZYDIS_MNEMONIC_SUB;
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		return push(ret, reg);
	case ZYDIS_MNEMONIC_PUSHFQ:
		return push(ret, NO_REGISTER);
	case ZYDIS_MNEMONIC_POP:
		return pop(ret, reg);
	case ZYDIS_MNEMONIC_POPFQ:
		return pop(ret, NO_REGISTER);
	case ZYDIS_MNEMONIC_ENTER:
		if (operands[1].imm.value.u) // a nested frame
			return;
		instruction_add(ret, EFFECT_STORE, RBP, RSP, -WORD_SIZE);
		instruction_add(ret, EFFECT_MOVE, RBP, RSP, -WORD_SIZE);
		return instruction_add(ret, EFFECT_MOVE, RSP, RBP, -operands[0].imm.value.s);
	case ZYDIS_MNEMONIC_LEAVE:
		instruction_add(ret, EFFECT_MOVE, RSP, RBP, 0);
		return pop(ret, RBP);
	case ZYDIS_MNEMONIC_MOV:
		return decode_move(to, from, ret);
	case ZYDIS_MNEMONIC_LEA:
		return instruction_add(ret, EFFECT_MOVE, reg, plain_base(from),
				       from->mem.disp.value);
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return instruction_add_sum(ret, subtracts, reg, reg, whole_register(from));
		return instruction_add(ret, EFFECT_MOVE, reg, reg,
				       subtracts ? -from->imm.value.s : from->imm.value.s);
	default:
		return;
	}
}

static enum flow decode_flow(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *first)
{
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_RET:
		return raw->opcode == 0xc3 ? FLOW_RETURN : FLOW_STOP;
	case ZYDIS_MNEMONIC_JMP:
		if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return FLOW_JUMP;
		// A jump through the GOT is a tail call.
		if (first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    first->mem.base == ZYDIS_REGISTER_RIP)
			return FLOW_RETURN;
		return FLOW_COMPUTED_JUMP;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_STOP;
	default:
		return raw->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static bool decode(struct code code, uint64_t address, struct instruction *ret)
{
	ZydisDecoder zydis;
	ZydisDecodedInstruction raw;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct reader r = code_reader(code, address);
	ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (r.overrun || ZYAN_FAILED(ZydisDecoderDecodeFull(&zydis, r.pos, r.left, &raw, operands)))
		return false;
	ret->size = raw.length;
	ret->flow = decode_flow(&raw, &operands[0]);
	ret->target = address + raw.length + raw.raw.imm[0].value.s;

	if (ret->flow == FLOW_CALL) {
		// A call to the next instruction only pushes its address.
		if (raw.raw.imm[0].is_relative && !raw.raw.imm[0].value.s) {
			ret->flow = FLOW_NEXT;
			push(ret, NO_REGISTER);
		}
		return true;
	}
	if (raw.operand_width == 64)
		decode_effects(raw.mnemonic, operands, ret);
	if (ret->effect_count)
		return true;

	for (size_t i = 0; i < raw.operand_count; i++) {
		uint8_t reg = enclosing_register(&operands[i]);
		if (reg != NO_REGISTER && operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			ret->clobbered |= REGISTER_BIT(reg);
	}
	if (raw.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
		ret->clobbered |= REGISTER_BIT(RAX);
	return true;
}

const struct frame_decoder x86_64_decoder = { &arch_x86_64, WORD_SIZE, decode };

bool x86_64_layout_from_prologue(struct code code, uint64_t entry, uint64_t pc,
				 struct frame_layout *ret)
{
	return frame_from_prologue(&x86_64_decoder, code, entry, pc, ret);
}

bool x86_64_layout_from_epilogue(struct code code, uint64_t pc, struct frame_layout *ret)
{
	return frame_from_epilogue(&x86_64_decoder, code, pc, ret);
}
