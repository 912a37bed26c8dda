// What to copy out of a process for a system call, and the form that the copies take. Both engines
// follow the same plans, so this header is also compiled for BPF.
#pragma once

#include <linux/types.h>

#define SYSCALL_ARGS 6
#define SYSCALL_MAX_RULES 16
#define SYSCALL_NUMBER_LIMIT 1024 // no call has a plan from here on
#define SYSCALL_MAX_COPY 4096 // bytes in one copy; a path fits
#define SYSCALL_MAX_ITEMS 32 // of an array whose contents are copied
// All copies of one entry or one exit, with their headers. A copy that would exceed it is left out.
#define SYSCALL_MAX_COPIES 16384

// What an argument points to. Nothing is copied for a null or unreadable pointer.
enum syscall_how {
	SYSCALL_STRING, // with its NUL, if that comes within `limit` bytes
	SYSCALL_FIXED, // `limit` bytes
	// These three copy `item_size` bytes for each item, but at most `limit` bytes.
	SYSCALL_BY_ARG, // as many items as the low 32 bits of argument `count_arg` say
	SYSCALL_BY_RESULT, // as many as the call returned
	SYSCALL_BY_POINTER, // `count_arg` points to their 32-bit count, also copied
	SYSCALL_BITS, // as many bits as argument `count_arg` says, but at most `limit` bytes
	// The array up to and with its null pointer, or SYSCALL_MAX_ITEMS + 1 pointers if it is
	// longer; then the first SYSCALL_MAX_ITEMS strings, each as for SYSCALL_STRING.
	SYSCALL_STRINGS,
	SYSCALL_COUNT, // only such an array's length, up to SYSCALL_MAX_COPY; for envp
	// Up to SYSCALL_MAX_ITEMS of the `count_arg` entries, then up to `limit` bytes of each
	// buffer. On exit, only as far as the result says that they were filled.
	SYSCALL_IOVEC,
	SYSCALL_ONE_IOVEC, // the same for a lone pair of a pointer and a size
	// The header, up to 128 bytes of its address, its control messages, and its iovec as above.
	SYSCALL_MSGHDR,
	// Up to SYSCALL_MAX_ITEMS headers, then what each points to. There are `count_arg` of them
	// on entry, and on exit as many as the call returned.
	SYSCALL_MMSGHDR,
	SYSCALL_FD, // the argument is a descriptor: its path
	SYSCALL_RESULT_FD, // the result is one
	// The working directory, unless the path at `count_arg` bytes into the argument is
	// absolute.
	SYSCALL_CWD,
};

struct syscall_rule {
	__u8 how, arg, count_arg;
	__u8 on_exit; // else on entry. Nothing is copied on exit from a call that failed.
	__u16 item_size, limit; // limit <= SYSCALL_MAX_COPY
	// The rule applies if (args[if_arg] & if_mask) == if_value, as it does when all are 0.
	__u32 if_arg, if_mask, if_value;
};

struct syscall_plan {
	__u8 selected; // whether the call is to be reported at all
	__u8 count;
	struct syscall_rule rules[SYSCALL_MAX_RULES];
};

// These numbers are in captures.
enum syscall_copy_kind {
	// Memory at `address`. What could be read only on exit may stand in for an entry's copy.
	SYSCALL_COPY_ON_ENTRY,
	SYSCALL_COPY_ON_EXIT,
	// The path of descriptor `address`, as its link in /proc/PID/fd has it, with no NUL.
	SYSCALL_COPY_FD,
	SYSCALL_COPY_RESULT_FD,
	SYSCALL_COPY_COUNT, // 4 bytes: the length of the array at `address`
	SYSCALL_COPY_CWD, // the path of the working directory; `address` is 0
};

// A call's copies are a run of these, each followed at once by its bytes, in any order.
struct syscall_copy {
	__u64 address;
	__u32 size, kind;
};
