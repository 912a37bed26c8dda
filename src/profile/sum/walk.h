// A depth-first walk over the stacks that have selected samples. It does not recurse.
#pragma once

#include "profile/profile.h"

// Called on the way into a stack, and again on the way out. `total` is the samples of that stack
// and of all below it. The roots are visited too.
typedef void stack_visitor(void *context, uint32_t stack, const struct sum *total, bool entering);

void walk_stacks(const struct profile *profile, stack_visitor *visit, void *context);
