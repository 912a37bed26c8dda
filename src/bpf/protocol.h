// The data that BPF programs and user space exchange, as far as all BPF engines share it. It is
// compiled for both sides.
#pragma once

#include "syscall/model/plan.h"

#define CPU_LIMIT 8192
#define RECORD_LIMIT (SYSCALL_MAX_COPIES + 4096) // no record in the ring is larger

// Numbers in the programs' code that bpf/object.c replaces with ids from the kernel's BTF.
#define PLACEHOLDER_CAST 0x50de0001 // as a helper: the function bpf_rdonly_cast()
#define PLACEHOLDER_WORDS_TYPE 0x50de0002 // a struct that starts with at least 7 plain words

// Fixed before the programs are loaded, so that the verifier removes the code that is not used.
struct program_settings {
	__u64 cookie; // the first argument of the system call with which sonde makes the handshake
	__u64 cgroup_id; // 0 for any
	__u64 cpus[CPU_LIMIT / 64];
	__u32 ring_size;
	__u32 page_size;
	__u32 max_stack_bytes; // in one snapshot
	__u8 follows_all; // tasks in the cgroup; otherwise only the targets and their descendants
	__u8 is_launched; // the only target is a command that has yet to exec
	__u8 runs_in_nmi;
	__u8 has_cpus, no_inherit, stacks, kernel_stacks;
};

#define NEVER_WAKE (~0ULL)

// Memory that both sides share while the programs run.
struct program_control {
	__u64 wake_at; // wake the drainer, once, when the ring holds this many bytes
	__u64 last_target_ns; // if targets were added after the handshake: when the last one was
	// The next two counters wrap.
	__u32 lost_events; // that the user would have seen
	__u32 lost_updates; // to the lists of tasks and mappings
	__u32 may_wait_for_room; // rather than drop a record when the ring is nearly full
	__u32 live_threads; // with ROLE_TRACED, of those that the programs have seen
	__u32 skipped_reader; // a task was in scope, but had ROLE_READER
	__u32 has_runtimes; // the map of struct runtime_request has been used
};

// The map of targets gives a role to each task that existed before the programs were attached. Its
// key is a thread id, or TARGET_PROCESS | pid.
#define TARGET_PROCESS (1U << 31)

enum target_role {
	ROLE_NONE,
	ROLE_TRACED,
	ROLE_SIBLING, // not traced, but it may change the mappings of a thread that is
	ROLE_READER, // of sonde's output: tracing it would make more output, without end
};

// The comments say what follows the header.
enum ring_event_kind {
	EVENT_HANDSHAKE, // nothing
	EVENT_CONTINUATION, // more of the thread's previous event, which has the same time
	EVENT_FORK, // struct task_ids of the child
	EVENT_EXEC, // struct exec_event
	EVENT_RENAME, // the thread's new name
	EVENT_MAPPING, // struct mapping_event, then a path with its NUL
	EVENT_MISSED_MAPPING, // nothing: the process's mappings were locked, and could not be read
	EVENT_THREAD_EXIT, // the status, as wait(2) gives it
	EVENT_FIRST_OF_ENGINE, // an engine numbers its own kinds from here
};

enum ring_event_flag {
	EVENT_CONTINUES = 1, // in an EVENT_CONTINUATION
	EVENT_IS_UNTRACED = 2, // it is not shown, and only keeps the list of tasks up to date
	EVENT_CODE_IS_32 = 4,
	// Sent from an interrupt, so it may lie between the records of another event of its thread.
	EVENT_IS_NESTED = 8,
	EVENT_FIRST_FLAG_OF_ENGINE = 16,
};

#define EVENT_COMM_SIZE 16

struct task_ids {
	__s32 pid, tid; // in sonde's PID namespace
};

// The header of each record in the ring.
struct ring_event {
	__u64 time_ns;
	struct task_ids ids;
	// The counters of struct program_control, which show between which records a loss occurred.
	__u32 lost_events;
	__u16 lost_updates;
	__u8 kind, flags;
};

struct exec_event {
	__s64 former_tid;
	char comm[EVENT_COMM_SIZE];
};

struct mapping_event {
	__u64 start, size, file_offset, inode;
	__u32 major, minor, generation, is_vdso;
};

// A snapshot of a thread is a series of parts. Each has a struct syscall_copy as its header, with
// one of these kinds.
enum snapshot_part_kind {
	PART_REGISTERS, // the start of a struct thread_state; its address is the thread pointer
	PART_KERNEL_FRAMES,
	PART_STACK, // or other memory that was asked for
	PART_STACK_DELTA, // struct stack_delta
	PART_UNREADABLE, // a page of the stack that is left out; the part's bytes mean nothing
	PART_PAYLOAD, // for a runtime, which gets all of these as one
};

#define MIN_PAGE_SIZE 4096

// How far above the stack pointer a copy reaches: at most, and on a stack that the program made, as
// for a coroutine.
#define MAX_STACK_SPAN (8 << 20)
#define UNKNOWN_STACK_SPAN (64 << 10)

// See kernel/mirror.h.
#define MIRROR_SIZE 16384
#define MIRROR_BLOCK 64
#define MIRROR_BLOCKS (MIRROR_SIZE / MIRROR_BLOCK)
#define BLOCKS_PER_MASK 64

// The stack is the last `size` bytes of that CPU's mirror, once the blocks that hold those bytes
// have been updated. For each group of BLOCKS_PER_MASK blocks, from the lowest, a 64-bit mask
// follows, and then the blocks whose bits are set in it.
struct stack_delta {
	__u32 cpu, size;
};
