// Matches the paths in a system call against a glob. All of it is pure, and safe on any bytes.
#pragma once

#include "syscall/model/call.h"

// Removes `.`, `..` and spare slashes, in place. It looks at no file, so it knows of no links.
void path_normalize(char *path);

// Whether the shell glob matches a path among the arguments, or that of a descriptor, the result
// included. An argument is tried as it was written, and as the absolute path that it stands for.
bool syscall_has_path(const struct syscall_call *call, const char *glob);
