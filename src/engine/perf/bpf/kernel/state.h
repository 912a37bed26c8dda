// What the sampling programs keep for each thread and each CPU.
//
// A sample can come in an NMI, and the scheduler's tracepoints come under its locks. Neither may
// allocate memory or wait for a lock. So those programs only look up a thread's storage, which is
// created at a fork, at an exec, or by the scan.
#pragma once

#include "bpf/kernel/requests.h"
#include "bpf/kernel/runtimes.h"
#include "bpf/strata.h"
#include "engine/perf/bpf/kernel/signal_frame.h"
#include "engine/perf/bpf/protocol.h"

const volatile struct sampler_settings sampling SEC(".rodata.sampling") = { 0 };
volatile struct sampler_control timing SEC(".data.timing") = { NOT_YET, NOT_YET,
							       .has_new_code = true };

// Which parts of the snapshot of a thread's current wait user space has.
enum sent_part {
	SENT_USER_STACK = 1,
	SENT_KERNEL_FRAMES = 2,
};

struct sampled_thread {
	struct followed_thread base;
	__u32 activity; // enum thread_activity
	__u32 code_pages; // how many executable pages its process had at its last sample
	__u64 since_ns;
	__u64 cpu_ns, execs; // the task's own counts, when it last left the CPU
	// Of its current wait.
	__u64 sleeps; // the task's voluntary context switches, with this one
	__u64 needs_stack_ns; // if its stack was not copied: from when on the scan is to report it
	__u32 count; // for how many waits it stands, if it is short; see save_stack()
	__u8 sent_parts;
	bool is_scanned;
	bool was_woken_early; // before it had left the CPU
	struct strata short_waits;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct sampled_thread);
} threads SEC(".maps");

// The first lookup takes the lock of the task's storage, to fill a cache. Linux 6.1 allocates under
// that lock, and so may wait for a lock of the scheduler. So the creator makes the first lookup.
INLINE void *storage_in(void *map, struct task_struct *task, __u64 flags)
{
	void *value = bpf_task_storage_get(map, task, NULL, flags);
	return flags && value ? bpf_task_storage_get(map, task, NULL, 0) : value;
}

INLINE struct followed_thread *thread_storage(struct task_struct *task, __u64 flags)
{
	return storage_in(&threads, task, flags);
}

INLINE struct sampled_thread *find_sampled(struct task_struct *task)
{
	return (struct sampled_thread *)find_thread(task);
}

// An id is 0 outside sonde's PID namespace, and -1 if an exiting task has given it up. An exec can
// change a thread's id, so the ids that `thread` has are only the fallback. It may be NULL.
INLINE struct task_ids current_ids(struct task_struct *task, const struct followed_thread *thread)
{
	struct task_ids ids = ids_of(task);
	if ((ids.pid && ids.tid) || !(task->flags & PF_EXITING))
		return ids;
	return thread ? thread->ids : (struct task_ids){ -1, -1 };
}

// It does not read task->mm directly, for the same reason as main_stack_start().
INLINE bool has_memory(struct task_struct *task)
{
	return BPF_CORE_READ(task, mm);
}

// The kernel's own threads have no user registers, even those that work for a process.
INLINE bool has_user_mode(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && arch_pc(user_registers(task));
}

// A sample can interrupt the other programs, and those of the scheduler can interrupt the scan.
// The scheduler's run with interrupts disabled, so they share their state.
enum program_class {
	FOR_SAMPLES,
	FOR_SCHEDULER,
	FOR_SCAN,
	PROGRAM_CLASSES
};

// What keeping every event would have cost lately. See rate.h.
struct demand {
	__u64 time_ns, cost_ns;
};

struct cpu_state {
	struct record_scratch record;
	struct demand for_deep_stacks, for_waits;
	struct strata strata;
	struct followed_thread stranger; // stands in for a thread that has no storage
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PROGRAM_CLASSES);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

INLINE struct cpu_state *state_for(__u32 class)
{
	return bpf_map_lookup_elem(&cpu_states, &class);
}

// Returns the thread's stacks, and in `ret_size` how many bytes a copy of them would read.
INLINE struct stacks_in_use measure_stacks(struct task_struct *task, struct followed_thread *thread,
					   bool may_lock, __u64 *ret_size)
{
	__u64 sp = user_registers(task)->sp, word;
	find_signal_frame(thread, sp);
	struct stacks_in_use stacks = find_stacks(thread, sp, may_lock);
	// Most of so large a stack is usually arrays. User space finds out which parts it needs.
	if (stacks.ordinary.high - stacks.ordinary.low > settings.max_stack_bytes) {
		stacks.ordinary.high = stacks.ordinary.low + UNKNOWN_STACK_SPAN;
		thread->is_on_unknown_stack = true;
	}
	*ret_size = stacks.ordinary.high - stacks.ordinary.low;
	// Late in an exec, the registers are those of the old program and the memory is the new
	// one's.
	if (*ret_size > UNKNOWN_STACK_SPAN && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
	    !read_user(&word, sizeof(word), sp))
		stacks.ordinary.high = stacks.ordinary.low;
	*ret_size += stacks.signal.high - stacks.signal.low;
	if (timing.has_requests)
		*ret_size += (__u32)requested_size(thread);
	*ret_size += runtime_state_size(thread);
	return stacks;
}

// Adds the current task's registers, stacks and requested memory. Samples are too far apart for a
// mirror to be in the CPU's cache, and verifying its code would take a fifth of the start-up.
INLINE void copy_user_state(struct record_scratch *s, struct task_struct *task,
			    struct followed_thread *thread, const struct stacks_in_use *stacks)
{
	if (!copy_registers(s, task, user_registers(task)) || !has_memory(task))
		return;
	copy_stacks(s, stacks, NULL);
	if (timing.has_requests)
		copy_requested(s, thread, user_registers(task)->sp);
	copy_runtime_state(s, thread);
}
