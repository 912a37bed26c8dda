// The programs that trace system calls, one for each tracepoint. They are compiled as one unit,
// from the headers beside this file and those in bpf/kernel/.
#include "bpf/kernel/lifecycle.h"
#include "engine/bpf/kernel/signals.h"

char licence[] SEC("license") = "Dual MIT/GPL";

// For an argument that is declared as a pointer, but may be a small number.
INLINE __u64 number_in(const __u64 *argument)
{
	__u64 number;
	bpf_probe_read_kernel(&number, sizeof(number), argument);
	return number;
}

// A call that a seccomp filter rejects has an exit, but no entry. So on_return() goes through
// on_entry() and back, by tail calls. A second copy of that code would take long to verify.
// The two are raw_tp programs, since newer kernels allow no such call between tp_btf programs.
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, CALL_PROGRAMS);
	__type(key, __u32);
	__type(value, __u32);
} call_programs SEC(".maps");

PROGRAM_VARIANTS("raw_tp/sys_enter", on_entry, stacks)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = user_registers(task);
	if (!sonde.handshake_ns) {
		__u64 args[SYSCALL_ARGS];
		arch_call_args(regs, false, args);
		if (args[0] == settings.cookie) {
			save_root_directory(task);
			answer_handshake(task);
		}
		return 0;
	}
	struct call_thread *thread = as_call_thread(find_or_add_thread(task));
	if (!thread)
		return 0;
	if (resumes_interrupted_call(task, thread, regs)) {
		thread->phase = PHASE_RESUMED;
		return 0;
	}
	flush_deferred_exit(thread);
	bool is_rejected = thread->phase == PHASE_REJECTED;
	struct call_scratch *s = scratch_of(is_rejected ? PROGRAM_FOR_EXIT : PROGRAM_FOR_ENTRY);
	if (!s)
		return 0;
	enter_call(context, s, task, regs, thread, is_rejected ? thread->number : context[1],
		   stacks, stacks && !is_rejected ? mirror_of_cpu() : NULL);
	if (is_rejected)
		bpf_tail_call(context, &call_programs, PROGRAM_FOR_EXIT);
	return 0;
}

PROGRAM_VARIANTS("raw_tp/sys_exit", on_return, stacks)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = user_registers(task);
	__s64 result = context[1];
	struct call_thread *thread = as_call_thread(find_thread(task));
	struct call_scratch *s = scratch_of(PROGRAM_FOR_EXIT);
	if (!thread || !s)
		return 0;
	flush_deferred_exit(thread);
	if (stacks && thread->base.needs_initial_mappings)
		send_initial_mappings(&s->record, &thread->base);
	if (thread->phase == PHASE_OUTSIDE || (thread->phase == PHASE_NEW_THREAD && result)) {
		thread->phase = PHASE_REJECTED;
		thread->number = arch_returning_call(regs);
		bpf_tail_call(context, &call_programs, PROGRAM_FOR_ENTRY);
	}
	if (thread->phase >= PHASE_INSIDE)
		leave_call(s, thread, result, stacks);
	if (thread->phase != PHASE_INTERRUPTED)
		thread->phase = PHASE_OUTSIDE;
	flush_deferred_signal(thread);
	return 0;
}

PROGRAM_VARIANTS("tp_btf/sched_process_fork", on_fork, is_launched)
{
	struct task_struct *task = ARGUMENT(0);
	struct followed_thread *parent = thread_of(task, is_launched);
	if (!parent)
		return 0;
	struct call_thread *child =
		as_call_thread(add_child(task, parent, ARGUMENT(1), is_launched));
	if (!child)
		return 0;
	send_fork(parent, &child->base);
	child->phase = PHASE_NEW_THREAD;
	return 0;
}

PROGRAM_VARIANTS("tp_btf/sched_process_exec", on_exec, is_launched)
{
	const struct linux_binprm *program = ARGUMENT(2);
	struct call_thread *thread = as_call_thread(thread_of(ARGUMENT(0), is_launched));
	if (!thread)
		return 0;
	thread->exec.succeeded = true;
	thread->exec.has_interpreter =
		BPF_CORE_READ(program, interp) != BPF_CORE_READ(program, filename);
	thread->exec.has_plain_name = !BPF_CORE_READ(program, fdpath);
	thread->exec.envc = program->envc;
	follow_exec(&thread->base);
	return 0;
}

PROGRAM_VARIANTS("tp_btf/task_rename", on_rename, is_launched)
{
	struct task_struct *task = ARGUMENT(0);
	struct followed_thread *thread = thread_of(task, is_launched);
	if (thread)
		follow_rename(task, thread, ARGUMENT(1));
	return 0;
}

PROGRAM_VARIANTS("tp_btf/sched_process_exit", on_thread_exit, is_launched)
{
	struct task_struct *task = ARGUMENT(0);
	struct call_thread *thread = as_call_thread(thread_of(task, is_launched));
	if (!thread)
		return 0;
	flush_deferred_exit(thread);
	flush_deferred_signal(thread);
	follow_exit(task, &thread->base);
	return 0;
}

PROGRAM_VARIANTS("tp_btf/signal_generate", on_signal_sent, is_launched)
{
	struct task_struct *task = ARGUMENT(2);
	int number = context[0], outcome = context[4];
	__u64 info = number_in(&context[1]);
	bool is_ignored =
		outcome == TRACE_SIGNAL_IGNORED && !(task->signal->flags & SIGNAL_GROUP_EXIT);
	bool is_fatal = outcome == TRACE_SIGNAL_DELIVERED && was_fatal(task, number);
	if ((!is_ignored && !is_fatal) || task->flags & PF_EXITING)
		return 0;
	struct call_thread *thread = as_call_thread(thread_of(task, is_launched));
	if (!thread || !is_shown(task, &thread->base))
		return 0;
	bool is_sent_by_own_call = task->pid == bpf_get_current_task_btf()->pid &&
				   thread->phase == PHASE_INSIDE &&
				   !thread->deferred_signal.event.time_ns;
	if (is_fatal || is_sent_by_own_call)
		defer_signal(thread, number, info);
	else
		report_signal(thread, number, info);
	return 0;
}

PROGRAM_VARIANTS("tp_btf/signal_deliver", on_signal_delivered, is_launched)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int number = context[0];
	__u64 info = number_in(&context[1]);
	struct call_thread *thread = as_call_thread(thread_of(task, is_launched));
	if (!thread || number == SIGKILL)
		return 0;
	save_signal_stack(task, &thread->base);
	flush_deferred_exit(thread);
	if (is_shown(task, &thread->base))
		report_signal(thread, number, info);
	return 0;
}
