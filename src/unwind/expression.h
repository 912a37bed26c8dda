// The DWARF expressions of call frame information, as libdw decodes them. Private to unwind/.
#pragma once

#include <elfutils/libdw.h>

#include "unwind/step_state.h"

// Evaluates with the callee's registers and the stack copy. Returns false if the expression is
// malformed, runs too long, or needs an unknown register or a word outside the copy.
bool expression_evaluate(struct unwind_step *step, const Dwarf_Op *ops, size_t count, uint64_t cfa,
			 uint64_t *ret);

// Whether the result is a register's value, rather than the address where that is stored.
bool expression_is_value(const Dwarf_Op *ops, size_t count);
