// x86-64 instructions as text, by Zydis.
#include <Zydis/Zydis.h>
#include <stdio.h>

#include "arch/x86_64/x86_64.h"
#include "base/buffer.h"

#define MNEMONIC_WIDTH 6U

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
	bool is_intel = syntax == SYNTAX_INTEL || syntax == SYNTAX_OBJDUMP_INTEL;
	ZydisFormatterInit(formatter,
			   is_intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
	array_for_each(property, properties)
		ZydisFormatterSetProperty(formatter, property->name, property->value);
}

// Most conditions have two names, and Zydis prefers the one that objdump does not.
static void put_mnemonic(struct buffer *out, const char *mnemonic)
{
	static const char *const stems[] = { "j", "set", "cmov" };
	static const char *const conditions[][2] = {
		{ "z", "e" },	{ "nz", "ne" }, { "nb", "ae" },
		{ "nbe", "a" }, { "nl", "ge" }, { "nle", "g" },
	};
	array_for_each(stem, stems) {
		array_for_each(names, conditions) {
			if (starts_with(mnemonic, *stem) &&
			    string_equal(mnemonic + strlen(*stem), (*names)[0])) {
				buffer_printf(out, "%s%s", *stem, (*names)[1]);
				return;
			}
		}
	}
	buffer_puts(out, mnemonic);
}

static char size_suffix(const ZydisDecodedOperand *operand)
{
	return "bwlq"[(operand->size > 8) + (operand->size > 16) + (operand->size > 32)];
}

// Corrects the cases in which Zydis's AT&T syntax differs from the assembler's.
static void mend_att(struct buffer *text, const ZydisDecodedInstruction *in,
		     const ZydisDecodedOperand *operands)
{
	AUTO_FREE char *old = xstrdup(buffer_text(text));
	const char *rest = strchr(old, ' '), *last = strrchr(old, ' ');
	bool is_branch = in->mnemonic == ZYDIS_MNEMONIC_CALL || in->mnemonic == ZYDIS_MNEMONIC_JMP;
	bool extends = starts_with(old, "movzx") || starts_with(old, "movsx");
	text->size = 0;
	if (rest && extends)
		buffer_printf(text, "%.4s%c%c%s", old, size_suffix(&operands[1]),
			      size_suffix(&operands[0]), rest);
	else if (rest && in->mnemonic == ZYDIS_MNEMONIC_NOP)
		buffer_printf(text, "nop%c%s", size_suffix(&operands[0]), last);
	else if (rest && is_branch && operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		 last[1] != '*')
		buffer_printf(text, "%.*s *%s", (int)(last - old), old, last + 1);
	else
		buffer_puts(text, old);
}

// "jnz 0x10" becomes "jne    0x10", and "mov %rsp, %rbp" becomes "mov    %rsp,%rbp".
static void imitate_objdump(struct disassembly *disassembly, enum syntax syntax,
			    const ZydisDecodedInstruction *in, const ZydisDecodedOperand *operands)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };
	buffer_puts(&text, disassembly->text);
	if (syntax == SYNTAX_OBJDUMP_ATT)
		mend_att(&text, in, operands);
	char *rest = (char *)buffer_text(&text);
	put_mnemonic(&out, strsep(&rest, " "));
	if (rest)
		buffer_printf(&out, "%*s ", (int)(MNEMONIC_WIDTH - MIN(out.size, MNEMONIC_WIDTH)),
			      "");
	for (const char *c = rest; c && *c; c++) {
		if (*c != ' ' || c[-1] != ',')
			buffer_putc(&out, *c);
	}
	snprintf(disassembly->text, sizeof(disassembly->text), "%s", buffer_text(&out));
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
	if (syntax == SYNTAX_OBJDUMP_INTEL || syntax == SYNTAX_OBJDUMP_ATT)
		imitate_objdump(ret, syntax, &in, operands);
	if (in.meta.branch_type && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    operands[0].mem.base == ZYDIS_REGISTER_RIP)
		ret->slot = pc + in.length + operands[0].mem.disp.value;
	return NULL;
}
