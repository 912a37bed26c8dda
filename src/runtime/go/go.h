#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops go_runtime;
