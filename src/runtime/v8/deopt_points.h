// Positions for Maglev's code in Node 24, where it has no table of them.
//
// Each call, and each check that may fail, is a deoptimisation point. Its translation tells V8 how
// to rebuild the interpreter's frames there, so it has the inlined calls and their bytecode
// offsets. That is exact for a call. Other instructions get the position of the next point.
#pragma once

#include "runtime/v8/code.h"

// Replaces the code's positions and inlined calls. It needs the trampolines, and `data` is the
// deoptimisation data.
void v8_load_deopt_points(struct v8_functions *functions, struct v8_code *code, uint64_t data);
