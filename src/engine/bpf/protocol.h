// What the programs in kernel/ and the engine tell each other. It is compiled for both.
#pragma once

#include "syscall/plan.h"

#define CPU_LIMIT 8192
// Plans are indexed by number, with one for all higher numbers, and then again for 32-bit calls.
#define PLANS_PER_ABI (SYSCALL_NUMBER_LIMIT + 1)

// A record in the ring ends before this.
#define RECORD_LIMIT (SYSCALL_MAX_COPIES + 4096)

// The programs call this helper, which does not exist, for the kernel's bpf_rdonly_cast(). libbpf
// would read all the kernel's types to find that.
#define HELPER_FOR_CAST 0xca57

// Fixed before the programs are loaded, so that the verifier drops what is not used.
struct settings {
	__u64 cookie; // a call with this as its first argument is the engine's greeting
	__u64 cgroup_id; // 0 for any
	__u64 cpus[CPU_LIMIT / 64];
	__u32 ring_size;
	__u32 page_size;
	__u32 words_type; // the id of a kernel struct that starts with words; 0 if we cannot cast
	__u8 follows_all; // in the cgroup; otherwise only the seeds and their offspring
	__u8 is_launched; // the one seed is a command that waits for its exec
	__u8 has_cpus, no_inherit, stacks, kernel_stacks;
};

// What a call that succeeds does to the programs' own knowledge, whether or not it is selected.
enum effect {
	EFFECT_NONE,
	EFFECT_MAPS, // like mmap
	EFFECT_PROTECTS, // like mprotect
	EFFECT_MOVES, // a folder or a mount, and so the paths of open files
};

struct call_plan {
	struct syscall_plan copies;
	__u32 effect;
} __attribute__((aligned(8))); // as the kernel lays out an array

#define NEVER_WAKE (~0ULL)

// Memory that both sides share while the programs run.
struct control {
	__u64 wake_at; // the drainer is to be woken, once, when the ring holds this many bytes
	__u64 seeded_ns; // if not 0: when the last seed was added, after the greeting
	__u32 lost_calls; // with signals and exits. These three wrap.
	__u32 lost_changes; // to tasks and mappings
	__u32 is_keeping_up; // a launched command had better wait for room in the ring than lose a
			     // call
	__u32 living; // threads with ROLE_TRACED that the programs have met
	__u32 met_reader; // a task was in scope, but had ROLE_READER
};

// The seeds give roles to tasks that were there before us, by thread id or by SEED_PROCESS | pid.
#define SEED_PROCESS (1U << 31)

enum role {
	ROLE_NONE,
	ROLE_TRACED,
	ROLE_SIBLING, // not traced, but it may change the mappings of a thread that is
	ROLE_READER, // of our output: tracing it would make more output, without end
};

enum event_kind {
	EVENT_GREETING, // nothing follows
	EVENT_ENTRY, // struct entry_event, its copies, then pieces
	EVENT_MORE, // further pieces of the thread's last entry, which has the same time
	EVENT_EXIT, // struct exit_event, then copies
	EVENT_SIGNAL, // the start of a siginfo_t
	EVENT_FORK, // struct task_ids of the child
	EVENT_EXEC, // struct exec_event
	EVENT_RENAME, // the name
	EVENT_MAPPING, // struct mapping_event, then a path with its NUL
	EVENT_UNSEEN_MAPPING, // nothing follows: the process's mappings were locked
	EVENT_DEATH, // the status, as wait(2) gives it
};

enum event_flag {
	EVENT_CONTINUES = 1, // in an EVENT_MORE
	EVENT_IS_UNTRACED = 2, // it only keeps the list of tasks right
	EVENT_CALL_IS_32 = 4,
	EVENT_CODE_IS_32 = 8,
};

#define EVENT_COMM_SIZE 16
#define EVENT_SIGINFO_SIZE 48

struct task_ids {
	__s32 pid, tid; // in sonde's PID namespace
};

// Each record in the ring starts with this.
struct event {
	__u64 time_ns;
	struct task_ids ids;
	__u32 lost_calls; // the counters of struct control, which place a loss among the events
	__u16 lost_changes;
	__u8 kind, flags;
};

struct entry_event {
	__u64 args[SYSCALL_ARGS];
	__u32 number, copies_size;
};

// A piece of a thread's state has the form of a copy, with one of these kinds.
enum piece_kind {
	PIECE_REGISTERS, // the start of a struct thread_state
	PIECE_KERNEL_FRAMES,
	PIECE_STACK,
	PIECE_STACK_CHANGES, // struct stack_changes
};

#define MIRROR_SIZE 16384
#define MIRROR_BLOCK 64
#define MIRROR_BLOCKS (MIRROR_SIZE / MIRROR_BLOCK)
#define BLOCKS_PER_MASK 64

// The stack is the last `size` bytes of that CPU's mirror, once the blocks that hold them have been
// brought up to date. For each BLOCKS_PER_MASK of them, from the lowest, a 64-bit mask follows, and
// then the blocks whose bits are set.
struct stack_changes {
	__u32 cpu, size;
};

struct exit_event {
	__s64 result;
};

struct exec_event {
	__s64 former_tid;
	char comm[EVENT_COMM_SIZE];
};

struct mapping_event {
	__u64 start, size, file_offset, inode;
	__u32 major, minor, generation, is_vdso;
};
