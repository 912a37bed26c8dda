// x86-64 instructions as text, by Zydis.
#include <Zydis/Zydis.h>
#include <stdio.h>

#include "arch/x86_64/x86_64.h"

// Numbers are written as objdump writes them.
static void formatter_init(ZydisFormatter *formatter, enum syntax syntax)
{
	static const struct {
		ZydisFormatterProperty name;
		ZyanUPointer value;
	} properties[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};
	ZydisFormatterInit(formatter, syntax == SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL :
							       ZYDIS_FORMATTER_STYLE_ATT);
	array_for_each(property, properties)
		ZydisFormatterSetProperty(formatter, property->name, property->value);
}

const char *x86_64_disassemble(struct code code, uint64_t pc, enum syntax syntax,
			       struct disassembly *ret)
{
	struct reader r = code_reader(code, pc);
	ZydisDecoder decoder;
	ZydisFormatter formatter;
	ZydisDecodedInstruction in;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	formatter_init(&formatter, syntax);
	*ret = (struct disassembly){ .length = 1 };
	if (r.overrun ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, r.pos, r.left, &in, operands)) ||
	    !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &in, operands,
							  in.operand_count_visible, ret->text,
							  sizeof(ret->text), pc, NULL))) {
		snprintf(ret->text, sizeof(ret->text), ".byte 0x%02x", reader_u8(&r));
		return NULL;
	}
	ret->length = in.length;
	if (in.meta.branch_type && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    operands[0].mem.base == ZYDIS_REGISTER_RIP)
		ret->slot = pc + in.length + operands[0].mem.disp.value;
	return NULL;
}
