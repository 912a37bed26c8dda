// The structure of a demangled function name, and the rule by which a user's pattern selects it.
// Safe in any thread.
#pragma once

#include "base/buffer.h"

// Appends `name` without the contents of its template arguments, if `brackets` has '<', and of its
// parameter lists, if it has '('. `filler` takes their place. If that is NULL the brackets go too,
// and so does what follows the parameters, such as "const".
void name_collapse(struct buffer *out, const char *name, const char *brackets, const char *filler);

// Returns whether `pattern` equals `name`, or matches all of it as a shell glob.
bool name_matches(const char *pattern, const char *name);
// As name_matches() for a demangled name, except that `pattern` may leave out the leading scopes,
// template arguments and parameters: "push" matches "db::Stack<int>::push(int)". It may also give
// the mangled `symbol`, unless that is NULL.
bool function_name_matches(const char *pattern, const char *name, const char *symbol);
