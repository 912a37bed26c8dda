// JavaScript frames of V8, as Node has it. docs/internals/runtime-v8.md explains the design.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops v8_runtime;
