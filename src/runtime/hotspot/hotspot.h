// Java frames in HotSpot, from version 11 to 25. docs/internals/runtime-hotspot.md explains how.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops hotspot_runtime;
