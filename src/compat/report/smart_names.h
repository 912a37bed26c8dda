// --demangle=smart: C++ names without the parts that their authors never typed. Safe in any thread.
#pragma once

#include "base/buffer.h"

// Appends a demangled name without std::, the standard templates' default arguments and the like.
// It never gets longer.
void smart_shorten(struct buffer *out, const char *name);

// As demangle(), and then shortened if it is C++.
char *smart_demangle(const char *name);
