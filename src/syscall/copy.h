// Copies a call's arguments out of a tracee as its plan says. The BPF engine does so in the kernel.
#pragma once

#include "base/buffer.h"
#include "syscall/model/call.h"

// The thread that makes the call. Each function returns how many bytes it got.
struct syscall_source {
	size_t (*read)(void *context, uint64_t address, void *out, size_t size);
	// AT_FDCWD stands for the working directory.
	size_t (*fd_path)(void *context, int fd, char *out, size_t size);
	void *context;
};

// Appends the copies for the call's exit if it has returned, else those for its entry.
void syscall_copy(const struct syscall_plan *plan, const struct syscall_call *call,
		  const struct syscall_source *source, struct buffer *out);
