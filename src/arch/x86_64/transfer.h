// Decoding for the exact engine's translator and stepper. Private to this folder.
#pragma once

#include "arch/translator.h"

// By their numbers in an instruction, which are not DWARF's.
enum {
	ENCODED_RAX,
	ENCODED_RCX,
	ENCODED_RDX,
	ENCODED_RBX,
	ENCODED_RSP,
	ENCODED_RBP,
	ENCODED_RSI,
	ENCODED_RDI,
	ENCODED_R11 = 11,
};

bool x86_64_decode(struct code code, uint64_t pc, bool wants_writes, struct decoded *ret);
bool x86_64_decode_transfer(struct code code, uint64_t pc, struct transfer *ret);

extern const struct translator x86_64_translator;
