// Prints a system call as text or JSON. All of it is pure, and safe on any bytes. What comes from
// the target is escaped.
#pragma once

#include "base/buffer.h"
#include "syscall/model/call.h"
#include "syscall/path_match.h"

// NULL for a call that we do not know. A 32-bit call's name has its prefix, as below.
const char *syscall_name(uint32_t abi, uint32_t number);
// The name for any call: `openat`, `syscall_999`, or for a 32-bit call `i386:open`.
void syscall_put_name(struct buffer *out, uint32_t abi, uint32_t number);

// `dfd: CWD, filename: "/etc/passwd", flags: RDONLY|CLOEXEC`
void syscall_put_args(struct buffer *out, const struct syscall_call *call);
// The same as a JSON object. Beside a member NAME there may be NAME_path, the path of a descriptor;
// NAME_out, what the call left in memory that it also read; and NAME_truncated, if it was cut
// short.
void syscall_put_args_json(struct buffer *out, const struct syscall_call *call);
// `3</etc/passwd>`, `0x7f12a4000000`, `-1 ENOENT (No such file or directory)`, or `?`.
void syscall_put_result(struct buffer *out, const struct syscall_call *call);

// `ENOENT`, the kernel's own `ERESTARTSYS` and the like included; NULL if it has no name.
const char *syscall_errno_name(int code);
// `SIGINT`, `SIGRT_2`, or the number.
void syscall_put_signal(struct buffer *out, int number);
// `{code: USER, pid: 12, uid: 0}`, from the first bytes of the signal's siginfo_t.
void syscall_put_siginfo(struct buffer *out, struct span siginfo);

// Zeroes the arguments that the call lacks or ignores, which are whatever the registers last held.
void syscall_drop_unused_args(struct syscall_call *call);
