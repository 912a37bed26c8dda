// Positions in Maglev's code, from Node 24 on. Its table of source positions is missing in Node 24,
// and later often gives a call the position of the loop around it.
//
// Each call, and each check that may fail, is a deoptimisation point. Its translation tells V8 how
// to rebuild the interpreter's frames there, so it has the inlined calls and their bytecode
// offsets.
#pragma once

#include "runtime/v8/code.h"

// Adds the code's call sites. If it has no positions, each instruction gets that of the next point.
// It needs the trampolines, and `data` is the deoptimisation data.
void v8_load_deopt_points(struct v8_functions *functions, struct v8_code *code, uint64_t data);
