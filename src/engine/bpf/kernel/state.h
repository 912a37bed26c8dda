// What the programs keep for each thread and each CPU in order to trace system calls.
#pragma once

#include "bpf/kernel/threads.h"
#include "engine/bpf/protocol.h"

// Where a thread is, relative to its system calls.
enum call_thread_phase {
	PHASE_UNKNOWN, // it may be in a call that began before the trace
	PHASE_NEW_THREAD, // it may yet return from the call that created it
	PHASE_OUTSIDE,
	PHASE_REJECTED, // it leaves a call that had no entry
	PHASE_INSIDE,
	PHASE_RESUMED, // inside a call that continues one that a pause interrupted
	PHASE_INTERRUPTED, // a pause may have ended its call early, so the exit is deferred
};

struct signal_event {
	struct ring_event event;
	__s32 info[EVENT_SIGINFO_SIZE / 4];
};

#define PATH_CACHE_BITS 3

// Distinguishes a file from one that reuses its memory, and from itself after a rename.
struct path_cache_key {
	__u64 vfsmount, dentry, parent, name_hash, inode;
	__u32 generation, is_hashed;
};

struct path_cache_entry {
	struct path_cache_key key;
	__u64 time_ns, length;
	__u64 text[16];
};

struct call_thread {
	struct followed_thread base;

	// Its latest call.
	__u8 phase, effect;
	bool is_32, is_reported;
	__u32 number;
	__u32 missed_rules; // bit N: rule N could not read all of its memory on entry
	__u64 args[SYSCALL_ARGS];
	struct {
		__u64 time_ns, pc, sp;
		__s64 result;
	} deferred_exit;
	// For an exec that has missed rules.
	struct {
		bool succeeded, has_interpreter, has_plain_name;
		__u32 argc, envc;
		__u64 argv[SYSCALL_MAX_ITEMS];
	} exec;

	struct signal_event deferred_signal; // if its time is not 0
	struct path_cache_entry path_cache[1 << PATH_CACHE_BITS];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct call_thread);
} threads SEC(".maps");

INLINE struct followed_thread *thread_storage(struct task_struct *task, __u64 flags)
{
	return bpf_task_storage_get(&threads, task, NULL, flags);
}

INLINE struct call_thread *as_call_thread(struct followed_thread *thread)
{
	return (struct call_thread *)thread;
}

struct call_scratch {
	struct record_scratch record;
	__u8 copy_kind; // for copies of memory
	bool missed; // some memory could not be read
	__u64 args[SYSCALL_ARGS];
	__s64 result;
	__u64 bytes_left; // in the buffers of the iovec in `items`
	__u32 item_count;
	__u64 items[2 * SYSCALL_MAX_ITEMS]; // an argv or an iovec
};

// The kernel never runs a program twice at once on a CPU, but one may preempt another.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CALL_PROGRAMS);
	__type(key, __u32);
	__type(value, struct call_scratch);
} scratches SEC(".maps");

INLINE struct call_scratch *scratch_of(__u32 program)
{
	return bpf_map_lookup_elem(&scratches, &program);
}
