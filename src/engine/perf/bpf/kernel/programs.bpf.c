// The programs of the BPF sampler. They are compiled as one unit, from the headers beside this file
// and those in bpf/kernel/. Perf's side-band records report tasks and mappings, so these do not.
#include "bpf/kernel/lifecycle.h"
#include "engine/perf/bpf/kernel/samples.h"
#include "engine/perf/bpf/kernel/waits.h"

char licence[] SEC("license") = "Dual MIT/GPL";

#define RECENT_PROGRAM_BITS 12
#define RECENT_SHIFT 33 // a program is recent for up to 2^33 ns, which is about 9 s

// Returning 0 keeps the kernel from writing a sample of its own.
SEC("perf_event") int on_sample(struct sample_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	// Until the handshake, the only event is one on sonde's own thread.
	if (!sonde.handshake_ns) {
		answer_handshake(task);
		return 0;
	}
	struct followed_thread *thread = find_thread(task);
	struct cpu_state *cpu = state_for(FOR_SAMPLES);
	if (cpu && (!sampling.filters || is_target(task, thread)))
		take_sample(context, cpu, task, thread);
	return 0;
}

// For the current task, or for one that the scan has found. NULL if it is not followed.
INLINE struct sampled_thread *find_or_add_sampled(struct task_struct *task, __u32 activity)
{
	struct sampled_thread *thread = find_sampled(task);
	struct task_ids ids = { 0 };
	if (!thread) {
		enum target_role role = role_of_unknown(task, &ids);
		thread = (struct sampled_thread *)add_thread(task, ids, role);
	}
	if (thread)
		begin_timing(task, thread, activity);
	return thread;
}

PROGRAM_VARIANTS("tp_btf/sched_process_fork", on_fork, is_launched)
{
	struct task_struct *task = ARGUMENT(0), *new_task = ARGUMENT(1);
	struct sampled_thread *parent =
		is_launched ? find_sampled(task) : find_or_add_sampled(task, ACTIVITY_RUNNING);
	if (!parent)
		return 0;
	struct followed_thread *child = add_child(task, &parent->base, new_task, is_launched);
	if (child)
		begin_timing(new_task, (struct sampled_thread *)child, ACTIVITY_QUEUED);
	return 0;
}

// Python's frames are copied only once user space has recognised it, and it runs scripts within
// milliseconds.
INLINE void wake_for_python(struct task_struct *task)
{
	const __u64 python = 0x6e6f68747970; // the first six bytes of the name
	__u64 name = 0;
	bpf_probe_read_kernel(&name, sizeof("python") - 1,
			      BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
	struct ring_event event = event_of(EVENT_NEW_PROGRAM, (struct task_ids){ 0 });
	if (name == python)
		send_at(&event, sizeof(event), settings.ring_size);
}

// A launched command is followed from here on.
SEC("tp_btf/sched_process_exec") int on_exec(__u64 *context)
{
	struct sampled_thread *thread = find_or_add_sampled(ARGUMENT(0), ACTIVITY_RUNNING);
	if (thread) {
		reset_stack_bounds(&thread->base);
		thread->base.ids.tid = thread->base.ids.pid;
		thread->code_pages = 0;
		wake_for_python(ARGUMENT(0));
	}
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << RECENT_PROGRAM_BITS);
	__type(key, __u32);
	__type(value, __u64);
} recent_programs SEC(".maps");

// Wakes a daemon, which otherwise sleeps for so long that a new program's files may be gone.
SEC("tp_btf/sched_process_exec") int on_new_program(__u64 *context)
{
	struct task_struct *task = ARGUMENT(0);
	struct file *file = BPF_CORE_READ(task, mm, exe_file);
	struct ring_event event = event_of(EVENT_NEW_PROGRAM, (struct task_ids){ 0 });
	const __u64 identity[] = {
		(__u64)BPF_CORE_READ(file, f_path.mnt),
		BPF_CORE_READ(file, f_inode, i_ino),
		BPF_CORE_READ(file, f_inode, i_generation),
		event.time_ns >> RECENT_SHIFT,
	};
	__u64 hash = 0;
#pragma unroll
	for (__u32 i = 0; i < sizeof(identity) / sizeof(*identity); i++)
		hash = (hash + identity[i]) * 0x9e3779b97f4a7c15;
	__u64 *recent = bpf_map_lookup_elem(&recent_programs,
					    &(__u32){ hash >> (64 - RECENT_PROGRAM_BITS) });
	if (recent && *recent != hash && is_in_cgroup(task)) {
		*recent = hash;
		send_at(&event, sizeof(event), settings.ring_size);
	}
	return 0;
}

SEC("tp_btf/sched_switch") int on_switch(__u64 *context)
{
	struct task_struct *previous = ARGUMENT(1), *next = ARGUMENT(2);
	struct sampled_thread *leaving = find_sampled(previous), *arriving = find_sampled(next);
	// Without the barrier clang tests `leaving | arriving`, which Linux 6.1 forbids.
	bool is_followed = leaving;
	barrier_var(is_followed);
	if ((!is_followed && !arriving) || timing.stop_ns != NOT_YET)
		return 0;
	__u64 now_ns = bpf_ktime_get_ns();
	if (arriving)
		switch_in(next, arriving, AT_SWITCH_IN, now_ns);
	if (leaving) {
		make_up_switch_in(previous, leaving, now_ns);
		switch_out(previous, leaving, (__u8)context[0], now_ns);
	}
	return 0;
}

// Unlike sched_wakeup, this tracepoint always comes in the waker's context.
SEC("tp_btf/sched_waking") int on_waking(__u64 *context)
{
	struct task_struct *task = ARGUMENT(0);
	struct sampled_thread *thread = find_sampled(task);
	if (!thread || timing.stop_ns != NOT_YET)
		return 0;
	// This changes nothing, but orders the reads of the saved stack after that of the activity.
	if (__sync_val_compare_and_swap(&thread->activity, ACTIVITY_ASLEEP, ACTIVITY_ASLEEP) ==
	    ACTIVITY_ASLEEP)
		end_wait(context, AT_WAKE_UP, task, thread, bpf_ktime_get_ns());
	else
		thread->was_woken_early = true;
	return 0;
}

// Threads that are moved into the scope have no storage until a scan finds them.
SEC("tp_btf/cgroup_attach_task") int on_cgroup_move(__u64 *context)
{
	struct task_struct *task = ARGUMENT(2);
	if (is_in_cgroup(task))
		ask_for_scan(bpf_ktime_get_ns());
	return 0;
}

// The scan visits every task. It finds the targets that are older than the programs, reports the
// waits that have yet to end, and after the stop counts the last activity of each thread.
// Returning 1 makes the read fail with EAGAIN, and the next one start at the same task.
SEC("iter/task") int scan(__u64 *context)
{
	struct task_struct *task = ARGUMENT(1);
	if (!task)
		return 0;
	if (timing.scanned_bytes > settings.ring_size / 8)
		return 1;
	__u32 activity = task->__state ? ACTIVITY_ASLEEP : ACTIVITY_RUNNING;
	struct sampled_thread *thread = settings.is_launched || task->flags & PF_EXITING ?
						find_sampled(task) :
						find_or_add_sampled(task, activity);
	if (!thread || !sampling.times_threads)
		return 0;
	__u64 now_ns = MIN(bpf_ktime_get_ns(), timing.stop_ns);
	if (sampling.samples_waits && thread->activity == ACTIVITY_ASLEEP)
		scan_wait(task, thread, now_ns);
	if (timing.stop_ns != NOT_YET)
		count_activity(task, thread, thread->activity, now_ns);
	return 0;
}
