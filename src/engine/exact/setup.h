// What the exact engine is asked to do. Its tracer process gets the same.
#pragma once

#include "target/scope.h"

struct exact_setup {
	const struct scope *scope; // borrowed; it outlives the engine
	bool steps; // single-step; required on a CPU that has no translator
	bool starts_off;
};
