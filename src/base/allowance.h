// How much memory a file may make sonde use. Compression lets a few bytes stand for gigabytes, so
// whoever keeps what it unpacks counts that against this. Safe in any thread.
#pragma once

#include "base/error.h"

// Whether the user has set SONDE_TRUST_INPUT=1.
bool input_is_trusted(void);

// For `size` bytes of input. There is no limit if the input is trusted.
uint64_t allowance_of(uint64_t size);
// The same, whatever its reader has set.
uint64_t allowance_by_default(uint64_t size);
// The least input that is allowed this much memory, whatever its reader has set.
uint64_t allowance_least_size(uint64_t memory);
// Refuses the file `name`, with EFBIG.
ALLOCATES struct error *allowance_refusal(const char *name, uint64_t allowance);
