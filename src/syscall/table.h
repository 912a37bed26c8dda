// Every system call that sonde knows, whatever CPU it runs on. The rows are in calls.def. All of it
// is constant once the program has started.
#pragma once

#include "syscall/types/type.h"

enum syscall_class {
	CLASS_PATH = 1 << 0, // takes a file name
	CLASS_DESC = 1 << 1, // takes or makes a descriptor, and is not only for sockets
	CLASS_NET = 1 << 2,
	CLASS_MEMORY = 1 << 3,
	CLASS_PROCESS = 1 << 4,
	CLASS_SIGNAL = 1 << 5,
	CLASS_IPC = 1 << 6, // System V's
	CLASS_CREDS = 1 << 7,
	CLASS_CLOCK = 1 << 8,
	CLASS_STAT = 1 << 9,
};

struct syscall_arg {
	const char *name; // NULL past the last
	const struct type *type;
};

struct syscall_row {
	const char *name;
	int16_t number[TYPED_ABIS]; // -1 where there is no such call
	uint16_t classes;
	const struct type *result;
	struct syscall_arg args[SYSCALL_ARGS];
};

enum abi abi_of(uint32_t audit_arch);

// NULL for an unknown number, and for every 32-bit call.
const struct syscall_row *syscall_row(enum abi abi, uint32_t number);
const struct syscall_row *syscall_row_by_name(const char *name);
// NULL for an unknown number. A 32-bit call's name has a prefix: `i386:open`.
const char *syscall_row_name(enum abi abi, uint32_t number);
