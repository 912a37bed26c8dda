// Reports the signals that a ptrace tracer would see. Most are seen on delivery, but the kernel
// handles two kinds while it sends them: it drops one that is ignored, and turns one that kills
// without a core dump into SIGKILL.
#pragma once

#include "engine/bpf/kernel/calls.h"

#define SIGKILL 9
#define SI_KERNEL 0x80
// In place of a siginfo, the kernel may pass 0 for "from this process" or 1 for "from the kernel".
#define SEND_SIG_PRIV 1

// Indexes of the 32-bit words of a siginfo_t.
enum {
	INFO_SIGNO,
	INFO_CODE = 2,
	INFO_PID = 4,
	INFO_UID
};

// What became of a signal that was sent.
enum {
	TRACE_SIGNAL_DELIVERED,
	TRACE_SIGNAL_IGNORED
};

VERIFIED_ONCE int describe_signal(struct signal_event *ret, struct call_thread *thread, int number,
				  __u64 info)
{
	if (!ret || !thread)
		return 0;
	struct task_struct *sender = bpf_get_current_task_btf();
	// This clears the words if there is no siginfo.
	bpf_probe_read_kernel(ret->info, sizeof(ret->info), pointer_to(info));
	ret->info[INFO_SIGNO] = number;
	if (info == SEND_SIG_PRIV) {
		ret->info[INFO_CODE] = SI_KERNEL;
	} else if (!info) {
		struct pid *pid = BPF_CORE_READ(sender, group_leader, thread_pid);
		__u64 namespace;
		ret->info[INFO_PID] =
			pid_at_level((__u64)pid, BPF_CORE_READ(pid, level), &namespace);
		ret->info[INFO_UID] = (__u32)bpf_get_current_uid_gid();
	}
	ret->event = event_of(EVENT_SIGNAL, thread->base.ids);
	return 0;
}

VERIFIED_ONCE int send_signal(struct signal_event *signal)
{
	if (signal && !send(&signal->event, sizeof(*signal)))
		count_lost_event();
	return 0;
}

INLINE void report_signal(struct call_thread *thread, int number, __u64 info)
{
	struct signal_event signal = { 0 };
	describe_signal(&signal, thread, number, info);
	send_signal(&signal);
}

// A signal has to be shown after the exit of the call that it ends, or that sent it.
INLINE void defer_signal(struct call_thread *thread, int number, __u64 info)
{
	describe_signal(&thread->deferred_signal, thread, number, info);
}

INLINE void flush_deferred_signal(struct call_thread *thread)
{
	if (!thread->deferred_signal.event.time_ns)
		return;
	flush_deferred_exit(thread);
	thread->deferred_signal.event.time_ns = bpf_ktime_get_ns();
	send_signal(&thread->deferred_signal);
	thread->deferred_signal.event.time_ns = 0;
}

INLINE bool was_fatal(const struct task_struct *task, int number)
{
	return number != SIGKILL && task->signal->flags & SIGNAL_GROUP_EXIT &&
	       task->signal->group_exit_code == number;
}
