// The structure of a demangled function name, and the rule by which a user's pattern selects it.
// Safe in any thread.
#pragma once

#include "base/buffer.h"

// Appends `name` without the contents of its template arguments, if `brackets` has '<', and of its
// parameter lists, if it has '('. `filler` takes their place. If that is NULL the brackets go too,
// and so does what follows the parameters, such as "const".
void name_collapse(struct buffer *out, const char *name, const char *brackets, const char *filler);

// For a name whose scopes end in dots or slashes, as in Python, Java, JavaScript and Go: the name
// without its outermost scope, or NULL if it has none.
const char *name_drop_dotted_scope(const char *name);

// Returns whether `pattern` equals `name`, or matches all of it as a shell glob.
bool name_matches(const char *pattern, const char *name);
// As name_matches() for a demangled name, except that `pattern` may leave out the leading scopes,
// template arguments and parameters: "push" matches "db::Stack<int>::push(int)". It may also give
// the mangled `symbol`, unless that is NULL.
bool function_name_matches(const char *pattern, const char *name, const char *symbol);
// The same for such a dotted name: "total" and "Cart.total" both match "shop.Cart.total".
bool dotted_name_matches(const char *pattern, const char *name);
