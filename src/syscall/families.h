// Calls that do the same job under different names. People ask for `open`, but today's C libraries
// call openat, and aarch64 has nothing else.
#pragma once

#include "syscall/table.h"

struct syscall_family {
	const char *name; // an old call, or a function of the C library
	const char *calls[4]; // what is called for it; ends with NULL
};

// NULL if the name stands only for itself.
const struct syscall_family *syscall_family(const char *name);

// The 64-bit call that does the job of an i386 one, such as mmap for `mmap2`; NULL if none does.
const struct syscall_row *syscall_counterpart(const char *i386_name);
