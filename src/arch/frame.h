// Frame analysis for any CPU that has a decoder; struct arch says what each function promises.
// Private to this layer.
#pragma once

#include "arch/instruction.h"

bool frame_from_prologue(const struct frame_decoder *decoder, struct code code, uint64_t entry,
			 uint64_t pc, struct frame_layout *ret);
bool frame_from_epilogue(const struct frame_decoder *decoder, struct code code, uint64_t pc,
			 struct frame_layout *ret);
