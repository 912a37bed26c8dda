// The memory budget of an input file, which guards against decompression bombs. Code that keeps
// decompressed data charges it to this budget. Safe in any thread.
#pragma once

#include "base/error.h"

// Whether the user has set SONDE_TRUST_INPUT=1.
bool input_is_trusted(void);

// The budget for `size` bytes of input. It is unlimited if the input is trusted.
uint64_t input_budget_for(uint64_t size);
// The same, ignoring SONDE_TRUST_INPUT.
uint64_t input_budget_default(uint64_t size);
// The smallest input whose default budget is at least `memory`.
uint64_t input_budget_min_size(uint64_t memory);
// The EFBIG error for a file that has exceeded its budget.
ALLOCATES struct error *input_budget_error(const char *name, uint64_t budget);
