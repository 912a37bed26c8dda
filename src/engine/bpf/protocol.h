// What tracing system calls adds to bpf/protocol.h. It is compiled for the programs in kernel/ and
// for user space.
#pragma once

#include "bpf/protocol.h"

// Plans are indexed by call number, with one more for all higher numbers. The same follows again
// for 32-bit calls.
#define PLANS_PER_ABI (SYSCALL_NUMBER_LIMIT + 1)

// What the programs must update after a call has succeeded, whether or not the call is selected.
enum call_effect {
	EFFECT_NONE,
	EFFECT_MAPS, // like mmap
	EFFECT_PROTECTS, // like mprotect
	EFFECT_MOVES, // a directory or a mount, which changes the paths of open files
};

// The programs that every call runs, as keys of maps.
enum call_program {
	PROGRAM_FOR_ENTRY,
	PROGRAM_FOR_EXIT,
	CALL_PROGRAMS
};

struct call_plan {
	struct syscall_plan copies;
	__u32 effect;
} __attribute__((aligned(8))); // as the kernel lays out an array

// The comments say what follows the header.
enum call_event_kind {
	EVENT_CALL_ENTRY = EVENT_FIRST_OF_ENGINE, // struct entry_event, its copies, then a snapshot
	EVENT_CALL_EXIT, // struct exit_event, then copies
	EVENT_SIGNAL, // the first EVENT_SIGINFO_SIZE bytes of a siginfo_t
};

#define EVENT_CALL_IS_32 EVENT_FIRST_FLAG_OF_ENGINE
#define EVENT_SIGINFO_SIZE 48

struct entry_event {
	__u64 args[SYSCALL_ARGS];
	__u32 number, copies_size;
};

struct exit_event {
	__s64 result;
};
