// Reports each call's entry and exit.
//
// A pause (bpf/pause.h) can interrupt a call, which the kernel or sonde's ptrace code then
// completes with a second call. The trace has to show one call, as the program saw it. So such an
// exit is deferred until the thread's next event shows whether the call was really over.
#pragma once

#include "bpf/kernel/mappings.h"
#include "bpf/kernel/runtimes.h"
#include "engine/bpf/kernel/copy.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20

INLINE bool is_ptraced_by_sonde(const struct task_struct *task)
{
	return task->ptrace && task->parent->tgid == sonde.tgid;
}

INLINE bool means_restart(__s64 result)
{
	return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

VERIFIED_ONCE int send_deferred_exit(struct call_thread *thread)
{
	if (!thread)
		return 0;
	struct {
		struct ring_event event;
		struct exit_event exit;
	} record = { { thread->deferred_exit.time_ns, thread->base.ids, .kind = EVENT_CALL_EXIT },
		     { thread->deferred_exit.result } };
	thread->phase = PHASE_OUTSIDE;
	if (!send(&record.event, sizeof(record)))
		count_lost_event();
	return 0;
}

INLINE void flush_deferred_exit(struct call_thread *thread)
{
	if (thread->phase == PHASE_INTERRUPTED)
		send_deferred_exit(thread);
}

// sonde stays attached with ptrace for as long as it has a call to complete.
INLINE bool resumes_interrupted_call(struct task_struct *task, const struct call_thread *thread,
				     const struct pt_regs *regs)
{
	return thread->phase == PHASE_INTERRUPTED && arch_pc(regs) == thread->deferred_exit.pc &&
	       regs->sp == thread->deferred_exit.sp &&
	       (means_restart(thread->deferred_exit.result) || is_ptraced_by_sonde(task));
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

// An exit with copies cannot be deferred, since the program may overwrite the memory.
INLINE bool may_be_interrupted(struct task_struct *task, const struct call_thread *thread,
			       const struct syscall_plan *plan, __s64 result)
{
	if (!is_ptraced_by_sonde(task) ||
	    !(task->jobctl & JOBCTL_TRAP_STOP || thread->phase == PHASE_RESUMED))
		return false;
	return means_restart(result) || result == -EINTR ||
	       (result > 0 && !thread->missed_rules && !copies_on_exit(plan));
}

INLINE void begin_entry(struct call_scratch *s, struct call_thread *thread,
			const struct syscall_plan *plan)
{
	struct entry_event *entry = begin_record(
		&s->record, event_of(EVENT_CALL_ENTRY, thread->base.ids), sizeof(*entry));
	s->record.event.flags = thread->is_32 * EVENT_CALL_IS_32;
	__builtin_memcpy(entry->args, thread->args, sizeof(entry->args));
	entry->number = thread->number;
	follow_on_entry(s, thread, plan);
	entry->copies_size = s->record.size - sizeof(struct ring_event) - sizeof(*entry);
}

// `stacks` is `settings.stacks` as a constant. `mirror` may be NULL.
INLINE void enter_call(__u64 *context, struct call_scratch *s, struct task_struct *task,
		       const struct pt_regs *regs, struct call_thread *thread, __u32 number,
		       bool stacks, struct stack_mirror *mirror)
{
	thread->phase = PHASE_INSIDE;
	thread->number = number;
	thread->is_32 = arch_call_is_32(task);
	thread->is_reported = thread->exec.succeeded = false;
	thread->missed_rules = 0;
	arch_call_args(regs, thread->is_32, thread->args);
	const struct call_plan *plan = plan_of(thread);
	if (!plan)
		return;
	thread->effect = plan->effect;
	if (!plan->copies.selected || !is_shown(task, &thread->base))
		return;
	begin_entry(s, thread, &plan->copies);
	if (settings.kernel_stacks)
		copy_kernel_frames(&s->record, context, ARCH_TRACEPOINT_FRAMES);
	if (stacks && copy_registers(&s->record, task, regs)) {
		struct stacks_in_use in_use = find_stacks(&thread->base, regs->sp, true);
		copy_stacks(&s->record, &in_use, mirror);
		copy_runtime_state(&s->record, &thread->base);
	}
	thread->is_reported = send_if_room(&s->record);
	if (thread->is_reported)
		return;
	count_lost_event();
	if (mirror)
		mirror->synced_blocks = 0;
}

INLINE void report_exit(struct call_scratch *s, struct call_thread *thread, __s64 result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct call_plan *plan = plan_of(thread);
	if (!plan)
		return;
	if (thread->phase == PHASE_RESUMED && thread->deferred_exit.result > 0)
		result = thread->deferred_exit.result + MAX(result, 0);
	if (may_be_interrupted(task, thread, &plan->copies, result)) {
		const struct pt_regs *regs = user_registers(task);
		thread->deferred_exit =
			(typeof(thread->deferred_exit)){ bpf_ktime_get_ns(), arch_pc(regs),
							 regs->sp, result };
		thread->phase = PHASE_INTERRUPTED;
		return;
	}
	struct exit_event *exit = begin_record(
		&s->record, event_of(EVENT_CALL_EXIT, thread->base.ids), sizeof(*exit));
	exit->result = s->result = result;
	follow_on_exit(s, thread, &plan->copies);
	// Asking how full the ring is takes time, so it is left to entries to wake the drainer.
	if (!send_record(&s->record, 0))
		count_lost_event();
}

// For a call that succeeded. The arguments of an mmap describe its mapping, so that needs no lock.
INLINE void send_new_mappings(struct call_scratch *s, struct call_thread *thread, __u64 result)
{
	const __u64 *args = thread->args;
	__u64 size = (args[1] + settings.page_size - 1) & -(__u64)settings.page_size;
	if (!(args[2] & PROT_EXEC))
		return;
	if (thread->effect == EFFECT_MAPS) {
		struct mapped_region region = { result, result + size, args[5] };
		if (!(args[3] & MAP_ANONYMOUS))
			region.file = (__u64)file_of(args[4]);
		send_mapping(&s->record, &thread->base, &region);
	} else {
		send_code_in(&s->record, &thread->base, args[0], args[0] + size);
	}
}

INLINE void leave_call(struct call_scratch *s, struct call_thread *thread, __s64 result,
		       bool stacks)
{
	if (thread->is_reported)
		report_exit(s, thread, result);
	if (thread->effect == EFFECT_NONE || call_failed(result))
		return;
	if (thread->effect == EFFECT_MOVES)
		invalidate_path_caches();
	else if (stacks)
		send_new_mappings(s, thread, result);
}
