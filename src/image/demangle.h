// C++, Rust and D names, as their authors wrote them. Safe in any thread.
#pragma once

// The readable form of `name`, which the caller frees, or NULL if it is not mangled. It keeps
// parameter lists, to tell overloads apart, and a suffix such as `@plt`. It drops Rust's hashes.
char *demangle(const char *name);
