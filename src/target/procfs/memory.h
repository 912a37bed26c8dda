// A live process's memory, reached without stopping it. Safe in any thread.
#pragma once

#include <sys/types.h>

#include "base/util.h"

// Past x86-64's red zone, but within what Go keeps free below its small stacks.
#define SCRATCH_BELOW_SP 256

// Returns how many bytes it got: it stops at the first page that cannot be read.
size_t target_read(pid_t pid, uint64_t address, void *out, size_t size);
// Whether all of `*object` could be read.
#define TARGET_READ(pid, address, object) \
	(target_read(pid, address, object, sizeof(*(object))) == sizeof(*(object)))

// False unless the whole string is readable and fits in `size` bytes.
bool target_read_string(pid_t pid, uint64_t address, char *out, size_t size);

// Whether the kernel denies all access to its memory, as after PR_SET_DUMPABLE 0.
bool target_is_hidden(pid_t pid);

// Writes where the process itself could. Returns whether all was written.
bool target_write(pid_t pid, uint64_t address, const void *bytes, size_t size);

// Faults pages in by reading one byte of each page, from `from` towards `to` in either direction,
// as far as it can. A page that was never touched then maps the kernel's zero page, which costs the
// process no memory.
void target_touch(pid_t pid, uint64_t from, uint64_t to);
