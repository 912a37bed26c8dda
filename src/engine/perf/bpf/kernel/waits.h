// Times threads at their context switches, and reports their waits.
//
// Whether a wait is worth a record shows only at its end, when the thread's memory is out of reach.
// So a thread saves its stack as it falls asleep, and its waker sends that copy if it is needed.
#pragma once

#include "engine/perf/bpf/kernel/rate.h"

// With the kernel's header this fits in 8 KiB, the most that all kernels allocate for storage.
#define SAVED_STACK_SIZE (KIB(8) - 256 - ARCH_STATE_WORDS * sizeof(__u64))
#define LONG_WAIT_NS 10000000

struct saved_stack {
	__u64 since_ns; // of the wait that it belongs to
	__u64 registers[ARCH_STATE_WORDS];
	__u64 address;
	__u32 size;
	bool is_part;
	__u8 bytes[SAVED_STACK_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct saved_stack);
} saved_stacks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct activity_totals);
} totals SEC(".maps");

// For how long the thread has been in its activity since the start.
INLINE __u64 time_in_activity(const struct sampled_thread *thread, __u64 now_ns)
{
	__u64 since_ns = MAX(thread->since_ns, timing.start_ns);
	return now_ns > since_ns ? now_ns - since_ns : 0;
}

// Adds the time since the thread's last change to the total for `activity`.
INLINE void count_activity(struct task_struct *task, const struct sampled_thread *thread,
			   __u32 activity, __u64 now_ns)
{
	struct activity_totals *sums = bpf_map_lookup_elem(&totals, &(__u32){ 0 });
	if (sums && thread->activity != ACTIVITY_UNKNOWN && is_shown(task, &thread->base))
		sums->ns[activity % ACTIVITIES] += time_in_activity(thread, now_ns);
}

// For a thread whose storage may be new.
INLINE void begin_timing(struct task_struct *task, struct sampled_thread *thread, __u32 activity)
{
	if (!sampling.times_threads || thread->activity != ACTIVITY_UNKNOWN)
		return;
	if (sampling.samples_waits && thread->base.role == ROLE_TRACED)
		storage_in(&saved_stacks, task, BPF_LOCAL_STORAGE_GET_F_CREATE);
	thread->since_ns = bpf_ktime_get_ns();
	thread->cpu_ns = task->se.sum_exec_runtime;
	thread->execs = task->self_exec_id;
	thread->sleeps = task->nvcsw;
	thread->count = 1;
	thread->needs_stack_ns = thread->since_ns;
	__sync_val_compare_and_swap(&thread->activity, ACTIVITY_UNKNOWN, activity);
}

INLINE struct wait_event *begin_wait_record(struct record_scratch *s, struct task_struct *task,
					    const struct sampled_thread *thread, __u64 now_ns,
					    __u8 flags)
{
	struct ring_event header = { now_ns, current_ids(task, &thread->base), .kind = EVENT_WAIT,
				     .flags = flags };
	struct wait_event *wait = begin_record(s, header, sizeof(*wait));
	*wait = (struct wait_event){ thread->since_ns, cpu_of(task),
				     .has_no_memory = !has_memory(task) };
	return wait;
}

// The scan then lets user space read the stacks that the programs do not have.
INLINE void ask_for_scan(__u64 now_ns)
{
	struct ring_event event = { now_ns, .kind = EVENT_SCAN_WANTED };
	if (timing.wants_scan)
		return;
	timing.wants_scan = true;
	send_at(&event, sizeof(event), settings.ring_size);
}

// For the current task, as it falls asleep. A stack that is too large to save is sent at once. If
// that happens too often, only some are sent, and each of their waits then stands for several.
INLINE void save_stack(struct cpu_state *cpu, struct task_struct *task,
		       struct sampled_thread *thread)
{
	struct saved_stack *saved = storage_in(&saved_stacks, task, 0);
	__u64 size, sp = user_registers(task)->sp, now_ns = thread->since_ns;
	struct stacks_in_use stacks = measure_stacks(task, &thread->base, true, &size);
	if (saved) {
		saved->since_ns = now_ns;
		bpf_probe_read_kernel(saved->registers, sizeof(saved->registers),
				      user_registers(task));
		saved->address = sp;
		saved->size = size;
		saved->is_part = size > SAVED_STACK_SIZE || stacks.ordinary.high != sp + size ||
				 !read_user(saved->bytes, bounded(size, SAVED_STACK_SIZE), sp);
		if (!saved->is_part)
			return;
		saved->size = MIN_PAGE_SIZE - sp % MIN_PAGE_SIZE;
		if (!read_user(saved->bytes, bounded(saved->size, MIN_PAGE_SIZE), sp))
			saved->size = 0;
	}
	thread->count = thin(cpu, load_factor() * copy_factor(cpu, now_ns, size));
	if (!thread->count) {
		thread->needs_stack_ns = now_ns + LONG_WAIT_NS;
		return ask_for_scan(now_ns);
	}
	begin_wait_record(&cpu->record, task, thread, now_ns, 0);
	copy_user_state(&cpu->record, task, &thread->base, &stacks);
	if (send_if_room(&cpu->record))
		thread->sent_parts = SENT_USER_STACK;
}

INLINE void switch_out(struct task_struct *task, struct sampled_thread *thread, bool is_preempted,
		       __u64 now_ns)
{
	count_activity(task, thread, thread->activity, now_ns);
	thread->since_ns = now_ns;
	thread->cpu_ns = task->se.sum_exec_runtime;
	thread->execs = task->self_exec_id;
	__u32 state = task->__state;
	if (state & TASK_DEAD || is_preempted || !state || !sampling.samples_waits) {
		thread->activity = state & TASK_DEAD ? ACTIVITY_UNKNOWN : ACTIVITY_QUEUED;
		return;
	}
	struct cpu_state *cpu = state_for(FOR_SCHEDULER);
	thread->sleeps = task->nvcsw;
	thread->count = 1;
	thread->sent_parts = 0;
	thread->is_scanned = false;
	thread->needs_stack_ns = NOT_YET;
	if (cpu && has_memory(task) && is_shown(task, &thread->base))
		save_stack(cpu, task, thread);
	// Another CPU may be waking the thread already, and must not see a half-written copy.
	__sync_lock_test_and_set(&thread->activity, ACTIVITY_ASLEEP);
}

// Builds the record of a wait, with the parts of its snapshot that user space lacks. If the task
// `has_run` since, only what was saved still belongs to the wait.
INLINE void describe_wait(struct record_scratch *s, struct task_struct *task,
			  const struct sampled_thread *thread, __u64 now_ns, __u8 flags,
			  bool has_run)
{
	struct wait_event *wait = begin_wait_record(s, task, thread, now_ns, flags);
	if (!has_run && !(thread->sent_parts & SENT_KERNEL_FRAMES)) {
		long size = bpf_get_task_stack(task, next_copy(s), MAX_KERNEL_STACK, 0);
		if (size > 0)
			add_part(s, PART_KERNEL_FRAMES, 0, size);
	}
	if (thread->sent_parts & SENT_USER_STACK || !has_memory(task) ||
	    (!has_run && !copy_registers(s, task, user_registers(task))))
		return;
	const struct saved_stack *saved = storage_in(&saved_stacks, task, 0);
	wait->is_part = true;
	if (!saved || saved->since_ns != thread->since_ns ||
	    (has_run && !copy_registers(s, task, (const struct pt_regs *)saved->registers)))
		return;
	wait->is_part = saved->is_part;
	__u32 size = bounded(saved->size, SAVED_STACK_SIZE);
	void *out = s->bytes + bounded(s->size, RECORD_LIMIT - SAVED_STACK_SIZE);
	bpf_probe_read_kernel(out + sizeof(struct syscall_copy), size, saved->bytes);
	add_part(s, PART_STACK, saved->address, size);
}

// Waits of a period or more count with their own length. Shorter ones are sampled in proportion to
// their length. Returns false if the wait gets no record.
INLINE bool weigh_wait(struct cpu_state *cpu, struct sampled_thread *thread, __u64 now_ns,
		       struct wake_event *ret)
{
	__u64 length_ns = time_in_activity(thread, now_ns);
	__u64 full_rate_ns = sampling.period_ns;
	if (!length_ns || !full_rate_ns || length_ns < sampling.min_wait_ns)
		return false;
	if (thread->is_scanned)
		return true;
	__u64 cost_ns = MIN(length_ns, full_rate_ns) * 2 * RECORD_COST_NS / full_rate_ns;
	__u32 factor = load_factor() * cost_factor(&cpu->for_waits, now_ns, cost_ns);
	__u64 period_ns = full_rate_ns * factor;
	if (length_ns < LONG_WAIT_NS && thread->count != 1)
		ret->weight_ns = length_ns *= thread->count;
	if (length_ns >= period_ns)
		return true;
	__u32 points =
		strata_take(&thread->short_waits, length_ns * STRATUM / full_rate_ns / factor,
			    bpf_get_prandom_u32());
	ret->weight_ns = points * period_ns;
	ret->thinned = points * (factor - 1);
	return points;
}

// The waker is the current task, unless this is an interrupt. Its kernel frames show which.
INLINE void send_wake(void *context, struct cpu_state *cpu, struct wake_event *wake, __u64 now_ns)
{
	struct record_scratch *s = &cpu->record;
	struct task_struct *waker = bpf_get_current_task_btf();
	struct followed_thread *thread = find_thread(waker);
	wake->is_followed = thread && is_in_cgroup(waker);
	bpf_get_current_comm(wake->comm, sizeof(wake->comm));
	struct ring_event header = { now_ns, current_ids(waker, thread), .kind = EVENT_WAKE,
				     .flags = has_user_mode(waker) * EVENT_HAS_USER_MODE };
	*(struct wake_event *)begin_record(s, header, sizeof(*wake)) = *wake;
	copy_kernel_frames(s, context, ARCH_TRACEPOINT_FRAMES);
	if (thread && wake->is_followed && has_memory(waker) && has_user_mode(waker)) {
		__u64 size;
		struct stacks_in_use stacks = measure_stacks(waker, thread, true, &size);
		// Leaving the record out would cost the wait its length, so the stack is truncated.
		if (size > DEEP_STACK && copy_factor(cpu, now_ns, size) > 1)
			stacks.ordinary.high =
				MIN(stacks.ordinary.high, stacks.ordinary.low + MIRROR_SIZE);
		copy_user_state(s, waker, thread, &stacks);
	}
	send_if_room(s);
}

INLINE void send_wake_by_unknown(struct wake_event *wake, __u64 now_ns)
{
	struct {
		struct ring_event event;
		struct wake_event wake;
	} record = { { now_ns, .kind = EVENT_WAKE }, *wake };
	send(&record.event, sizeof(record));
}

// Where the end of a wait is first seen. The kernel can skip a program, and then that is later.
enum wait_end {
	AT_WAKE_UP,
	AT_SWITCH_IN,
	AT_SWITCH_OUT,
};

// The time of a wait whose records do not fit in the ring is declared as having no stack.
// Only AT_WAKE_UP needs the tracepoint's `context`.
INLINE void end_wait(void *context, enum wait_end seen, struct task_struct *task,
		     struct sampled_thread *thread, __u64 now_ns)
{
	struct cpu_state *cpu = state_for(FOR_SCHEDULER);
	struct wake_event wake = { .since_ns = thread->since_ns };
	count_activity(task, thread, ACTIVITY_ASLEEP, now_ns);
	// After an exit or an exec, user space no longer has the mappings of the wait.
	bool has_run = seen == AT_SWITCH_OUT;
	bool is_stale = has_run && (!has_memory(task) || thread->execs != task->self_exec_id);
	if (cpu && !is_stale && is_shown(task, &thread->base) &&
	    weigh_wait(cpu, thread, now_ns, &wake)) {
		describe_wait(&cpu->record, task, thread, now_ns, 0, has_run);
		wake.waiter = cpu->record.event.ids;
		send_if_room(&cpu->record);
		if (seen == AT_WAKE_UP)
			send_wake(context, cpu, &wake, now_ns);
		else
			send_wake_by_unknown(&wake, now_ns);
	}
	thread->activity = ACTIVITY_QUEUED;
	thread->since_ns = now_ns;
}

// A wait whose wake-up was not seen ends when its thread runs.
INLINE void switch_in(struct task_struct *task, struct sampled_thread *thread, enum wait_end seen,
		      __u64 now_ns)
{
	if (sampling.samples_waits && thread->activity == ACTIVITY_ASLEEP &&
	    !thread->was_woken_early)
		end_wait(NULL, seen, task, thread, now_ns);
	count_activity(task, thread, ACTIVITY_QUEUED, now_ns);
	thread->activity = ACTIVITY_RUNNING;
	thread->since_ns = now_ns;
	thread->was_woken_early = false;
}

// For a task that leaves the CPU. If it was not seen to get it, its CPU time tells when that was.
INLINE void make_up_switch_in(struct task_struct *task, struct sampled_thread *thread, __u64 now_ns)
{
	if (thread->activity != ACTIVITY_ASLEEP && thread->activity != ACTIVITY_QUEUED)
		return;
	__u64 run_ns = MIN(task->se.sum_exec_runtime - thread->cpu_ns, now_ns - thread->since_ns);
	switch_in(task, thread, AT_SWITCH_OUT, now_ns - run_ns);
}

// Reports a wait that has yet to end. The thread may wake meanwhile, on another CPU.
INLINE void scan_wait(struct task_struct *task, struct sampled_thread *thread, __u64 now_ns)
{
	struct cpu_state *cpu = state_for(FOR_SCAN);
	__u64 sleeps = thread->sleeps;
	if (!cpu || timing.start_ns == NOT_YET || !is_shown(task, &thread->base))
		return;
	if (now_ns < thread->needs_stack_ns &&
	    time_in_activity(thread, now_ns) < timing.min_scanned_ns) {
		timing.wants_scan |= thread->needs_stack_ns != NOT_YET;
		return;
	}
	describe_wait(&cpu->record, task, thread, now_ns, EVENT_IS_FROM_SCAN, false);
	asm volatile("" ::: "memory");
	// Without its parts, the record still says that the wait lasted until `now_ns`.
	bool has_woken = task->nvcsw != sleeps || !task->__state;
	if (has_woken && timing.stop_ns == NOT_YET)
		return;
	if (has_woken)
		cpu->record.size = sizeof(struct ring_event) + sizeof(struct wait_event);
	timing.scanned_bytes += cpu->record.size;
	if (!send_if_room(&cpu->record) || thread->sleeps != sleeps)
		return;
	thread->sent_parts = SENT_USER_STACK | SENT_KERNEL_FRAMES;
	thread->is_scanned = true;
	thread->needs_stack_ns = NOT_YET;
}
