// Reports each call's entry and exit.
//
// A pause can interrupt a call, which the kernel or the ptrace core then carries on with another.
// So that the trace shows one call, as the program saw it, such an exit is held back until the
// thread's next event tells whether it was the real one.
#pragma once

#include "engine/bpf/kernel/copy.h"
#include "engine/bpf/kernel/mappings.h"
#include "engine/bpf/kernel/stack.h"

INLINE bool is_traced_by_us(const struct task_struct *task)
{
	return task->ptrace && task->parent->tgid == sonde.tgid;
}

INLINE bool means_restart(__s64 result)
{
	return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

VERIFIED_ONCE int send_held_exit(struct thread *thread)
{
	if (!thread)
		return 0;
	struct {
		struct event event;
		struct exit_event exit;
	} record = { { thread->cut.time_ns, thread->ids, .kind = EVENT_EXIT },
		     { thread->cut.result } };
	thread->phase = PHASE_OUTSIDE;
	if (!send(&record.event, sizeof(record)))
		lose_call();
	return 0;
}

INLINE void settle_cut(struct thread *thread)
{
	if (thread->phase == PHASE_CUT)
		send_held_exit(thread);
}

// The ptrace core stays attached for as long as it has a call to complete.
INLINE bool resumes_cut(struct task_struct *task, const struct thread *thread,
			const struct pt_regs *regs)
{
	return thread->phase == PHASE_CUT && arch_pc(regs) == thread->cut.pc &&
	       regs->sp == thread->cut.sp &&
	       (means_restart(thread->cut.result) || is_traced_by_us(task));
}

VERIFIED_ONCE int copies_on_exit(const struct syscall_plan *plan)
{
	if (!plan)
		return false;
	for_each_rule(i, plan) {
		if (plan->rules[i].on_exit)
			return true;
	}
	return false;
}

// An exit with copies cannot wait, since the program may overwrite the memory.
INLINE bool may_be_cut(struct task_struct *task, const struct thread *thread,
		       const struct syscall_plan *plan, __s64 result)
{
	if (!is_traced_by_us(task) ||
	    !(task->jobctl & JOBCTL_TRAP_STOP || thread->phase == PHASE_RESUMED))
		return false;
	return means_restart(result) || result == -EINTR ||
	       (result > 0 && !thread->missed_rules && !copies_on_exit(plan));
}

INLINE void begin_entry(struct work *w, struct thread *thread, const struct syscall_plan *plan)
{
	struct entry_event *entry =
		begin_record(w, event_of(EVENT_ENTRY, thread->ids), sizeof(*entry));
	w->event.flags = thread->is_32 * EVENT_CALL_IS_32;
	__builtin_memcpy(entry->args, thread->args, sizeof(entry->args));
	entry->number = thread->number;
	follow_on_entry(w, thread, plan);
	entry->copies_size = w->size - sizeof(struct event) - sizeof(*entry);
}

// `mirror` may be NULL.
INLINE void enter_call(__u64 *context, struct work *w, struct task_struct *task,
		       struct thread *thread, __u32 number, struct mirror *mirror)
{
	thread->phase = PHASE_INSIDE;
	thread->number = number;
	thread->is_32 = arch_call_is_32(&task->thread_info);
	thread->is_reported = thread->exec.succeeded = false;
	thread->missed_rules = 0;
	arch_call_args(pointer_to(context[0]), thread->is_32, thread->args);
	const struct call_plan *plan = plan_of(thread);
	if (!plan)
		return;
	thread->effect = plan->effect;
	if (!plan->copies.selected || !is_shown(task, thread))
		return;
	begin_entry(w, thread, &plan->copies);
	if (settings.kernel_stacks)
		copy_kernel_frames(w, context);
	if (settings.stacks)
		copy_user_state(w, task, thread, pointer_to(context[0]), mirror);
	thread->is_reported = send_entry(w);
	if (thread->is_reported)
		return;
	lose_call();
	if (mirror)
		mirror->agreed = 0;
}

INLINE void report_exit(struct work *w, struct thread *thread, __s64 result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct call_plan *plan = plan_of(thread);
	if (!plan)
		return;
	if (thread->phase == PHASE_RESUMED && thread->cut.result > 0)
		result = thread->cut.result + MAX(result, 0);
	if (may_be_cut(task, thread, &plan->copies, result)) {
		const struct pt_regs *regs = user_registers(task);
		thread->cut = (typeof(thread->cut)){ bpf_ktime_get_ns(), arch_pc(regs), regs->sp,
						     result };
		thread->phase = PHASE_CUT;
		return;
	}
	struct exit_event *exit = begin_record(w, event_of(EVENT_EXIT, thread->ids), sizeof(*exit));
	exit->result = w->result = result;
	follow_on_exit(w, thread, &plan->copies);
	// It is enough that entries ask how full the ring is.
	if (!send_record(w, 0))
		lose_call();
}

INLINE void leave_call(struct work *w, struct thread *thread, __s64 result)
{
	if (thread->is_reported)
		report_exit(w, thread, result);
	if (thread->effect == EFFECT_NONE || call_failed(result))
		return;
	if (thread->effect == EFFECT_MOVES)
		forget_names();
	else if (settings.stacks)
		send_new_mappings(w, thread, result);
}
