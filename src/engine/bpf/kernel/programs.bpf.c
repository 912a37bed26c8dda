// One program for each tracepoint. They are compiled as one unit, from the headers beside this
// file.
#include "engine/bpf/kernel/signals.h"

char licence[] SEC("license") = "Dual MIT/GPL";

// A tracepoint's arguments, each of which takes 64 bits.
#define ARGUMENT(index) pointer_to(context[index])

// For an argument that is declared as a pointer, but may be a small number.
INLINE __u64 number_in(const __u64 *argument)
{
	__u64 number;
	bpf_probe_read_kernel(&number, sizeof(number), argument);
	return number;
}

SEC("tp_btf/sys_enter")
int on_entry(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = ARGUMENT(0);
	if (!sonde.greeted_ns) {
		__u64 args[SYSCALL_ARGS];
		arch_call_args(regs, false, args);
		if (args[0] == settings.cookie)
			greet(task);
		return 0;
	}
	struct thread *thread = meet_thread(task);
	struct work *w = work_of(WORK_OF_ENTRY);
	if (!thread || !w)
		return 0;
	if (resumes_cut(task, thread, regs)) {
		thread->phase = PHASE_RESUMED;
		return 0;
	}
	settle_cut(thread);
	enter_call(context, w, task, thread, context[1], mirror_of_cpu());
	return 0;
}

SEC("tp_btf/sys_exit")
int on_return(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = ARGUMENT(0);
	__s64 result = context[1];
	struct thread *thread = find_thread(task);
	struct work *w = work_of(WORK_OF_EXIT);
	if (!thread || !w)
		return 0;
	settle_cut(thread);
	if (settings.stacks && thread->has_new_program)
		send_first_mappings(w, thread);
	// A call that a seccomp filter rejects has an exit, but no entry.
	if (thread->phase == PHASE_OUTSIDE || (thread->phase == PHASE_NEWBORN && result))
		enter_call(context, w, task, thread, arch_returning_call(regs), NULL);
	if (thread->phase >= PHASE_INSIDE)
		leave_call(w, thread, result);
	if (thread->phase != PHASE_CUT)
		thread->phase = PHASE_OUTSIDE;
	release_signal(thread);
	return 0;
}

// All threads of a launched command are known from their first call or their birth. The other
// programs have a form for that, since the verifier takes its time even over code that cannot run.
#define IN_TWO_FORMS(tracepoint, name)                                 \
	INLINE int name(__u64 *context, bool is_launched);             \
	SEC("tp_btf/" #tracepoint) int any_##name(__u64 *context)      \
	{                                                              \
		return name(context, false);                           \
	}                                                              \
	SEC("tp_btf/" #tracepoint) int launched_##name(__u64 *context) \
	{                                                              \
		return name(context, true);                            \
	}                                                              \
	INLINE int name(__u64 *context, bool is_launched)

INLINE struct thread *thread_of(struct task_struct *task, bool is_launched)
{
	return is_launched ? find_thread(task) : meet_thread(task);
}

IN_TWO_FORMS(sched_process_fork, on_fork)
{
	struct task_struct *task = ARGUMENT(0), *new_task = ARGUMENT(1);
	struct thread *parent = thread_of(task, is_launched);
	if (!parent)
		return 0;
	struct {
		struct event event;
		struct task_ids child;
	} record = { event_of(EVENT_FORK, parent->ids) };
	enum role role = !is_launched && settings.follows_all ?
				 role_of_stranger(new_task, &record.child) :
				 role_of_child(new_task, task, parent->role, &record.child);
	struct thread *child = add_thread(new_task, record.child, role);
	if (!child)
		return 0;
	child->phase = PHASE_NEWBORN;
	inherit_stacks(child, user_registers(new_task)->sp, parent, user_registers(task)->sp);
	if (!send(&record.event, sizeof(record)))
		lose_change();
	return 0;
}

IN_TWO_FORMS(sched_process_exec, on_exec)
{
	struct task_struct *task = ARGUMENT(0);
	const struct linux_binprm *program = ARGUMENT(2);
	struct thread *thread = thread_of(task, is_launched);
	if (!thread)
		return 0;
	thread->exec.succeeded = thread->has_new_program = true;
	thread->exec.has_interpreter =
		BPF_CORE_READ(program, interp) != BPF_CORE_READ(program, filename);
	thread->exec.has_plain_name = !BPF_CORE_READ(program, fdpath);
	thread->exec.envc = program->envc;
	forget_stacks(thread);

	__s32 former_tid = thread->ids.tid;
	thread->ids.tid = thread->ids.pid;
	struct {
		struct event event;
		struct exec_event exec;
	} record = { event_of(EVENT_EXEC, thread->ids), { former_tid } };
	bpf_get_current_comm(record.exec.comm, sizeof(record.exec.comm));
	if (!send(&record.event, sizeof(record)))
		lose_change();
	return 0;
}

IN_TWO_FORMS(task_rename, on_rename)
{
	struct task_struct *task = ARGUMENT(0);
	struct thread *thread = thread_of(task, is_launched);
	if (thread && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		send_name(thread, ARGUMENT(1));
	return 0;
}

IN_TWO_FORMS(sched_process_exit, on_death)
{
	struct task_struct *task = ARGUMENT(0);
	const struct signal_struct *group = task->signal;
	struct thread *thread = thread_of(task, is_launched);
	if (!thread)
		return 0;
	settle_cut(thread);
	release_signal(thread);
	// An exec ends the other threads, but takes the leader's place, so that one seems to live
	// on.
	bool group_ends = group->flags & SIGNAL_GROUP_EXIT;
	bool ends_by_exec = !group_ends && BPF_CORE_READ(group, group_exec_task);
	bool is_replaced = ends_by_exec && task->pid == task->tgid;
	struct {
		struct event event;
		__s64 status;
	} record = { event_of(EVENT_DEATH, thread->ids) };
	if (!ends_by_exec)
		record.status = group_ends ? group->group_exit_code : task->exit_code;
	record.event.flags = is_shown(task, thread) ? 0 : EVENT_IS_UNTRACED;
	if (!is_replaced && !send(&record.event, sizeof(record))) {
		lose_change();
		if (!record.event.flags)
			lose_call();
	}
	if (thread->role == ROLE_TRACED)
		__sync_fetch_and_add(&control.living, -1);
	return 0;
}

IN_TWO_FORMS(signal_generate, on_signal_sent)
{
	struct task_struct *task = ARGUMENT(2);
	int number = context[0], outcome = context[4];
	__u64 info = number_in(&context[1]);
	bool is_ignored =
		outcome == TRACE_SIGNAL_IGNORED && !(task->signal->flags & SIGNAL_GROUP_EXIT);
	bool is_fatal = outcome == TRACE_SIGNAL_DELIVERED && was_fatal(task, number);
	if ((!is_ignored && !is_fatal) || task->flags & PF_EXITING)
		return 0;
	struct thread *thread = thread_of(task, is_launched);
	if (!thread || !is_shown(task, thread))
		return 0;
	bool is_own_doing = task->pid == bpf_get_current_task_btf()->pid &&
			    thread->phase == PHASE_INSIDE && !thread->held_signal.event.time_ns;
	if (is_fatal || is_own_doing)
		hold_signal(thread, number, info);
	else
		report_signal(thread, number, info);
	return 0;
}

IN_TWO_FORMS(signal_deliver, on_signal)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int number = context[0];
	__u64 info = number_in(&context[1]);
	struct thread *thread = thread_of(task, is_launched);
	if (!thread || number == SIGKILL)
		return 0;
	note_signal_stack(task, thread);
	settle_cut(thread);
	if (is_shown(task, thread))
		report_signal(thread, number, info);
	return 0;
}
