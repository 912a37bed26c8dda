// Recognises a target that is about to do what it cannot while it is traced. A thread has one
// tracer at most, which rules out LeakSanitizer, debuggers and crash handlers; and the kernel
// denies a traced program its setuid privilege. Safe in any thread.
#pragma once

#include <limits.h>

#include "target/procfs/proc.h"

// The thread from which the tracer must detach before a system call goes ahead.
struct conflict {
	// Static; a clause such as "it starts a debugger". NULL for no conflict.
	const char *reason;
	pid_t tid;
	char program[COMM_SIZE]; // if the reason is that it runs a privileged one; else empty
	bool is_whole_process; // detach from all threads of that process
};

// For thread `tid` at the entry of a call of the native ABI. Any other call costs a comparison. A
// signal does not cut short a call that has a conflict, so the thread may be detached right there.
struct conflict conflict_at_call(pid_t tid, uint64_t number, const uint64_t args[6]);

// What the program of a process is built to do, for a tracer that does not see its calls.
enum ptrace_use {
	PTRACE_USE_NONE,
	PTRACE_USE_DEBUGGER, // it may attach to others, or have its children ask to be traced
	PTRACE_USE_LEAK_CHECK, // LeakSanitizer attaches to all its threads as it exits
};

enum ptrace_use conflict_in_program(pid_t pid);

// Whether the program at `path`, in our view of the file system, has a privilege that thread `tid`
// lacks and cannot get while we trace it.
bool conflict_with_privilege(pid_t tid, const char *path);

// Whether a process has just executed such a program, and so lacks that privilege. If so,
// `ret_name` gets a path by which the process can execute the same file again.
bool conflict_after_exec(pid_t pid, char ret_name[PATH_MAX]);

// For such a process, stopped with this `sp`: gives the arguments of the execve() that starts it
// again. `first_sp` is where its program began. The path is written below `sp`.
bool conflict_prepare_exec(pid_t pid, uint64_t first_sp, uint64_t sp, uint64_t ret_args[3]);
