// Recognises the code at which a stack begins, where its CFI does not say so. Private to this
// layer.
#pragma once

#include "image/image.h"

// Whether `address` is in the image's entry point, or in a known start of threads or coroutines.
bool entry_code_holds(struct image *image, uint64_t address);

// Whether a function starts at `address`. As a return address that no call precedes, it was put
// on a fresh stack by hand: makecontext() does so, and most coroutine libraries.
bool entry_starts_function(struct image *image, uint64_t address);
// Whether the two addresses are in one function, as its call frame information bounds it.
bool entry_is_shared(struct image *image, uint64_t address, uint64_t other);
