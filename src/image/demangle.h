// C++, Rust and D names, as their authors wrote them. Safe in any thread.
#pragma once

// The readable form of `name`, which the caller frees, or NULL if it is not mangled. Parameter
// lists stay, so that overloads stay apart. Rust's hashes go. A suffix such as `@plt` is kept.
char *demangle(const char *name);
