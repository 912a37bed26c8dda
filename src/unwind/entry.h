// Recognises the code at which a stack begins, where its CFI does not say so. Private to unwind/.
#pragma once

#include "image/image.h"

// Whether `address` is in the image's entry point, or in a known start of threads or coroutines.
bool entry_code_holds(struct image *image, uint64_t address);

// Whether a function starts at `address`. If that is a return address and no call precedes it, it
// was put on a new stack by hand, as makecontext() and most coroutine libraries do.
bool entry_starts_function(struct image *image, uint64_t address);
// Whether the two addresses are in one function, as its call frame information bounds it.
bool entry_same_function(struct image *image, uint64_t address, uint64_t other);
