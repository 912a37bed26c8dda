// Follows threads through fork, exec, renaming and exit. An engine calls each function from its
// program on the tracepoint for that event, with the followed thread that the event is about.
#pragma once

#include "bpf/kernel/runtimes.h"

// Returns the child, or NULL if it is not followed. It sends no record.
INLINE struct followed_thread *add_child(struct task_struct *task,
					 const struct followed_thread *parent,
					 struct task_struct *new_task, bool is_launched)
{
	struct task_ids ids = { 0 };
	enum target_role role = !is_launched && settings.follows_all ?
					role_of_unknown(new_task, &ids) :
					role_of_child(new_task, task, parent->role, &ids);
	struct followed_thread *child = add_thread(new_task, ids, role);
	if (!child)
		return NULL;
	inherit_stack_bounds(child, user_registers(new_task)->sp, parent, user_registers(task)->sp);
	inherit_runtimes(child, parent);
	return child;
}

INLINE void send_fork(const struct followed_thread *parent, const struct followed_thread *child)
{
	struct {
		struct ring_event event;
		struct task_ids child;
	} record = { event_of(EVENT_FORK, parent->ids), child->ids };
	send_update(&record.event, sizeof(record));
}

INLINE void follow_exec(struct followed_thread *thread)
{
	thread->needs_initial_mappings = true;
	reset_stack_bounds(thread);
	__s32 former_tid = thread->ids.tid;
	thread->ids.tid = thread->ids.pid;
	struct {
		struct ring_event event;
		struct exec_event exec;
	} record = { event_of(EVENT_EXEC, thread->ids), { former_tid } };
	bpf_get_current_comm(record.exec.comm, sizeof(record.exec.comm));
	send_update(&record.event, sizeof(record));
}

// The name that an exec gives comes with its EVENT_EXEC.
INLINE void follow_rename(struct task_struct *task, const struct followed_thread *thread,
			  const char *name)
{
	if (!BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		send_name(thread, name);
}

INLINE void follow_exit(struct task_struct *task, const struct followed_thread *thread)
{
	// An exec ends all other threads. If the leader is one of them, the thread that runs the
	// exec takes over its id, so the leader's exit is not reported.
	const struct signal_struct *group = task->signal;
	bool group_ends = group->flags & SIGNAL_GROUP_EXIT;
	bool ends_by_exec = !group_ends && BPF_CORE_READ(group, group_exec_task);
	bool is_replaced = ends_by_exec && task->pid == task->tgid;
	struct {
		struct ring_event event;
		__s64 status;
	} record = { event_of(EVENT_THREAD_EXIT, thread->ids) };
	if (!ends_by_exec)
		record.status = group_ends ? group->group_exit_code : task->exit_code;
	record.event.flags = is_shown(task, thread) ? 0 : EVENT_IS_UNTRACED;
	if (!is_replaced && !send(&record.event, sizeof(record))) {
		count_lost_update();
		if (!record.event.flags)
			count_lost_event();
	}
	if (thread->role == ROLE_TRACED)
		__sync_fetch_and_add(&control.live_threads, -1);
}
