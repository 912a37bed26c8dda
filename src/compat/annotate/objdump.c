#include "compat/annotate/objdump.h"

#include <stddef.h>

#include "compat/tool.h"

#define SETS(member, value) offsetof(struct op_listing, member), value

static const struct param {
	const char *word;
	size_t member; // a bool; 0 for a word that asks for what is done anyway
	bool value;
} params_known[] = {
	{ "-M" },
	{ "--disassembler-options" },
	{ "intel", SETS(is_intel, true) },
	{ "att", SETS(is_intel, false) },
	{ "-l", SETS(with_line_numbers, true) },
	{ "--line-numbers", SETS(with_line_numbers, true) },
	{ "-S", SETS(with_source, true) },
	{ "--source", SETS(with_source, true) },
	{ "--show-raw-insn", SETS(with_bytes, true) },
	{ "--no-show-raw-insn", SETS(with_bytes, false) },
	{ "-d" },
	{ "--disassemble" },
	{ "-w" },
	{ "--wide" },
	{ "-C" },
	{ "--demangle" },
};

static bool apply(struct op_listing *listing, const char *word)
{
	static const char *const with_value[] = { "-M", "--disassembler-options=" };
	array_for_each(option, with_value) {
		if (starts_with(word, *option) && word[strlen(*option)])
			word += strlen(*option);
	}
	array_for_each(param, params_known) {
		if (!string_equal(word, param->word))
			continue;
		if (param->member)
			*((bool *)listing + param->member) = param->value;
		return true;
	}
	return false;
}

void objdump_params_apply(struct op_listing *listing, char *params)
{
	for (const char *word; (word = strsep(&params, ", \t"));) {
		if (*word && !apply(listing, word))
			tool_say("opannotate (warning): %s in --objdump-params is ignored, since "
				 "sonde does not run objdump",
				 word);
	}
}
