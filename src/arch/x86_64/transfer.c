#include "arch/x86_64/transfer.h"

#include <Zydis/Zydis.h>

#include "arch/code.h"

#define LOW_BITS_OF_R11 3
#define PREFIX_FS 0x64

static const char *refusal(const ZydisDecodedInstruction *in)
{
	switch (in->mnemonic) {
	case ZYDIS_MNEMONIC_INT:
		return in->raw.imm[0].value.u == 0x80 ? "a 32-bit system call" : NULL;
	case ZYDIS_MNEMONIC_SYSENTER:
		return "a 32-bit system call";
	case ZYDIS_MNEMONIC_XBEGIN:
		return "a hardware transaction";
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		return "a far branch";
	case ZYDIS_MNEMONIC_RDGSBASE:
	case ZYDIS_MNEMONIC_WRGSBASE:
	case ZYDIS_MNEMONIC_LGS:
		return "a use of the gs segment";
	default:
		break;
	}
	bool loads_gs = in->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ?
				in->opcode == 0x8e && in->raw.modrm.reg == 5 :
				in->mnemonic == ZYDIS_MNEMONIC_POP && in->opcode == 0xa9;
	if (in->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS || loads_gs)
		return "a use of the gs segment";
	if (in->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return "a far branch";
	// Intel and AMD differ on what the prefix means there.
	if (in->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	    in->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !in->raw.rex.W)
		return "a 16-bit branch";
	return NULL;
}

static enum transfer_kind kind_of(const ZydisDecodedInstruction *in)
{
	switch (in->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return TRANSFER_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return TRANSFER_CALL;
	case ZYDIS_MNEMONIC_RET:
		return TRANSFER_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
		return TRANSFER_SYSCALL;
	default:
		// Nothing shows whether a branch to the next instruction was taken.
		return in->meta.category == ZYDIS_CATEGORY_COND_BR && in->raw.imm[0].is_relative &&
				       in->raw.imm[0].value.s ?
			       TRANSFER_CONDITIONAL :
			       TRANSFER_PLAIN;
	}
}

static struct transfer transfer_of(const ZydisDecodedInstruction *in, uint64_t pc)
{
	struct transfer transfer = {
		.length = in->length,
		.kind = kind_of(in),
		.refusal = refusal(in),
		.saves_flags = in->mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
			       in->mnemonic == ZYDIS_MNEMONIC_PUSHF,
	};
	if (in->raw.imm[0].is_relative)
		transfer.target = pc + in->length + in->raw.imm[0].value.s;
	else
		transfer.is_indirect =
			transfer.kind != TRANSFER_PLAIN && transfer.kind != TRANSFER_SYSCALL;
	return transfer;
}

struct decoding {
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
};

static bool decode(struct code code, uint64_t pc, struct decoding *ret)
{
	struct reader r = code_reader(code, pc);
	ZydisDecoderInit(&ret->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return !r.overrun &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&ret->decoder, &ret->context, r.pos,
							  r.left, &ret->instruction));
}

bool x86_64_decode_transfer(struct code code, uint64_t pc, struct transfer *ret)
{
	struct decoding decoding;
	if (!decode(code, pc, &decoding))
		return false;
	*ret = transfer_of(&decoding.instruction, pc);
	return true;
}

// Decoding the operands doubles the cost, and the raw bits rule out r11 for most instructions.
static bool may_name_r11(const ZydisDecodedInstruction *in)
{
	const ZydisDecodedInstructionRaw *raw = &in->raw;
	if (in->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	    in->encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return true;
	return (raw->rex.R && raw->modrm.reg == LOW_BITS_OF_R11) ||
	       (raw->rex.X && raw->sib.index == LOW_BITS_OF_R11) ||
	       (raw->rex.B &&
		(raw->modrm.rm == LOW_BITS_OF_R11 || raw->sib.base == LOW_BITS_OF_R11 ||
		 (in->opcode & 7) == LOW_BITS_OF_R11));
}

static uint32_t register_bit(ZydisRegister reg)
{
	reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	bool is_general = reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15;
	return is_general ? REGISTER_BIT(reg - ZYDIS_REGISTER_RAX) : 0;
}

static bool read_operands(const struct decoding *decoding, struct decoded *ret)
{
	const ZydisDecodedInstruction *in = &decoding->instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (in->operand_count &&
	    ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoding->decoder, &decoding->context, in,
						   operands, in->operand_count)))
		return false;
	uint32_t used = REGISTER_BIT(ENCODED_RSP);
	for (const ZydisDecodedOperand *operand = operands; operand < operands + in->operand_count;
	     operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			used |= register_bit(operand->reg.value);
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		used |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
		bool is_push = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
			       operand->mem.base == ZYDIS_REGISTER_RSP;
		ret->writes_memory |=
			operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && !is_push;
	}
	ret->uses_cursor = used & REGISTER_BIT(ENCODED_R11);
	// No instruction with a relative operand uses all of rbp, rsi and rdi.
	ret->scratch = 31 - __builtin_clz(~used & 0xff);
	return true;
}

// A relative operand ignores the bit that extends its base register, so that may hold anything.
static void find_extension(const ZydisDecodedInstruction *in, struct decoded *ret)
{
	const ZydisDecodedInstructionRaw *raw = &in->raw;
	ret->extension_bit = 0x20;
	if (in->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX && raw->vex.size == 3) {
		ret->extension_at = raw->vex.offset + 1;
	} else if (in->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
		ret->extension_at = raw->evex.offset + 1;
	} else if (in->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP) {
		ret->extension_at = raw->xop.offset + 1;
	} else {
		ret->extension_bit = in->attributes & ZYDIS_ATTRIB_HAS_REX ? 0x01 : 0;
		ret->extension_at = ret->extension_bit ? raw->rex.offset : 0;
	}
}

bool x86_64_decode(struct code code, uint64_t pc, bool wants_writes, struct decoded *ret)
{
	struct decoding decoding;
	if (!decode(code, pc, &decoding))
		return false;
	const ZydisDecodedInstruction *in = &decoding.instruction;
	const ZydisDecodedInstructionRaw *raw = &in->raw;
	*ret = (struct decoded){
		.transfer = transfer_of(in, pc),
		.constant = raw->imm[0].size >= 32 && !raw->imm[0].is_relative ?
				    raw->imm[0].value.u :
				    0,
		.modrm_at = raw->modrm.offset,
		.opcode = in->opcode,
		.segment = in->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS ? PREFIX_FS : 0,
		.is_narrow = in->address_width == 32,
		.is_relative = in->attributes & ZYDIS_ATTRIB_HAS_MODRM && raw->modrm.mod == 0 &&
			       raw->modrm.rm == 5 && raw->disp.size,
	};
	if (ret->transfer.kind == TRANSFER_RETURN)
		ret->pops = raw->imm[0].value.u;
	if (ret->transfer.is_indirect)
		ret->index_bits = raw->rex.X << 1 | raw->rex.B;
	if (ret->is_relative) {
		ret->constant = pc + in->length + raw->disp.value;
		ret->is_address = in->mnemonic == ZYDIS_MNEMONIC_LEA && in->operand_width == 64 &&
				  !ret->is_narrow;
		find_extension(in, ret);
	}
	return !(wants_writes || ret->is_relative || may_name_r11(in)) ||
	       read_operands(&decoding, ret);
}
