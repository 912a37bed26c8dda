// The structure of a demangled name.
#pragma once

#include "base/buffer.h"

// Appends `name` without the contents of its template arguments, if `brackets` has '<', and of its
// parameter lists, if it has '('. `filler` takes their place. If that is NULL the brackets go too,
// and so does what follows the parameters, such as "const".
void name_collapse(struct buffer *out, const char *name, const char *brackets, const char *filler);
