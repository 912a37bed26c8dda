// Go, from 1.18 on. Its frames are native frames, which the unwinder and the image get from Go's
// function table. This runtime adds the callers beyond each change of stacks.
// docs/internals/runtime-go.md explains the design.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops go_runtime;
