// Decides which threads are followed, and keeps what the programs know about each.
//
// No task is followed before the handshake: an event that sonde causes in its own thread, from
// which the programs learn sonde's PID namespace.
#pragma once

#include "bpf/kernel/output.h"

#define MAX_CGROUP_DEPTH 64

struct stack_range {
	__u64 low, high;
};

INLINE bool range_holds(const struct stack_range *range, __u64 address)
{
	return address >= range->low && address < range->high;
}

// One of Go's g's. See runtime/go/layout.h.
struct go_stack {
	__u64 g;
	struct stack_range range;
	__u64 saved_sp;
};

struct followed_thread {
	struct task_ids ids;
	__u8 role;
	bool needs_initial_mappings; // it has run exec, and those mappings have yet to be reported

	// For stack.h.
	bool is_on_unknown_stack; // at its last event, so the top of that stack was a guess
	__u64 stack_top; // its first stack pointer; 0 if unknown
	struct stack_range own_stack; // a part of that stack, up to its top
	struct stack_range signal_stack; // the alternate stack, as of the last signal
	__u64 interrupted_sp; // the stack pointer that this signal interrupted

	// For go_thread.h and go.h.
	struct {
		bool runs_go; // at some event since its exec
		__u32 searches; // that have found no sign of Go
		// The rest is of the current event, and valid if `m` is set.
		bool is_complete;
		__u64 sp; // outside any signal handler
		__u64 m, g, tls_slot;
		struct go_stack goroutine, system;
		struct stack_range other_stack; // the part in use of the one that `sp` is not on
	} go;

	// For python.h.
	struct {
		__u64 state; // the last PyThreadState that was the thread's
		__u64 searched_ns; // when all thread states were last searched
		__u32 last_ns, usual_ns; // what the last walk took, and the lesser of the last two
	} python;
};

// The engine defines this as bpf_task_storage_get() on a map of its own, whose values start with a
// struct followed_thread.
INLINE struct followed_thread *thread_storage(struct task_struct *task, __u64 flags);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u32);
} targets SEC(".maps");

// What the handshake has shown about sonde's process.
struct {
	__u64 handshake_ns;
	__u64 pid_namespace;
	__u64 root_dentry, root_mount; // for path.h
	__u32 pid_level;
	int tgid;
} sonde = { 0 };

INLINE __s32 pid_at_level(__u64 pid_address, __u32 level, __u64 *ret_namespace)
{
	// CO-RE takes only constant indexes, so the pointer is advanced instead.
	struct pid *pid = pointer_to(pid_address);
	pid = (void *)pid + (__u64)level * bpf_core_field_size(pid->numbers[0]);
	*ret_namespace = (__u64)BPF_CORE_READ(pid, numbers[0].ns);
	return BPF_CORE_READ(pid, numbers[0].nr);
}

// The number of a struct pid in sonde's PID namespace, or 0 if it has none there.
VERIFIED_ONCE int visible_pid(__u64 pid_address)
{
	struct pid *pid = pointer_to(pid_address);
	__u64 namespace;
	if (BPF_CORE_READ(pid, level) < sonde.pid_level)
		return 0;
	__s32 number = pid_at_level(pid_address, sonde.pid_level, &namespace);
	return namespace == sonde.pid_namespace ? number : 0;
}

INLINE struct task_ids ids_of(struct task_struct *task)
{
	return (struct task_ids){
		visible_pid((__u64)BPF_CORE_READ(task, group_leader, thread_pid)),
		visible_pid((__u64)BPF_CORE_READ(task, thread_pid)),
	};
}

INLINE void answer_handshake(struct task_struct *task)
{
	__u64 pid = (__u64)BPF_CORE_READ(task, thread_pid);
	sonde.pid_level = task->thread_pid->level;
	pid_at_level(pid, sonde.pid_level, &sonde.pid_namespace);
	sonde.tgid = task->tgid;
	struct ring_event event = event_of(EVENT_HANDSHAKE, ids_of(task));
	send(&event, sizeof(event));
	sonde.handshake_ns = event.time_ns;
}

VERIFIED_ONCE int cgroup_is_in_scope(__u64 address)
{
	struct cgroup *group = pointer_to(address);
	for (int depth = 0; group && depth < MAX_CGROUP_DEPTH; depth++) {
		if (BPF_CORE_READ(group, kn, id) == settings.cgroup_id)
			return true;
		void *parents_self = BPF_CORE_READ(group, self.parent);
		group = parents_self ? parents_self - bpf_core_field_offset(group->self) : NULL;
	}
	return false;
}

INLINE bool is_in_cgroup(struct task_struct *task)
{
	return !settings.cgroup_id ||
	       cgroup_is_in_scope((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

// Whether what the thread does now is to be shown. It may have left the cgroup since it was added.
INLINE bool is_shown(struct task_struct *task, const struct followed_thread *thread)
{
	if (settings.has_cpus) {
		__u32 cpu = cpu_of(task);
		if (!(settings.cpus[bounded(cpu / 64, CPU_LIMIT / 64 - 1)] >> cpu % 64 & 1))
			return false;
	}
	return thread->role == ROLE_TRACED && is_in_cgroup(task);
}

INLINE enum target_role role_of_target(__u32 key)
{
	const __u32 *role = bpf_map_lookup_elem(&targets, &key);
	return role ? *role : ROLE_NONE;
}

// For a thread that no followed thread is known to have started. A task that started after the last
// target was added is not a target, even if it reuses the id of one.
INLINE enum target_role role_of_unknown(struct task_struct *task, struct task_ids *ret)
{
	bool is_new = task->start_time > (control.last_target_ns ?: sonde.handshake_ns);
	if (!sonde.handshake_ns || (is_new && !settings.follows_all) || task->tgid == sonde.tgid ||
	    task->flags & (PF_KTHREAD | PF_IO_WORKER) || !is_in_cgroup(task))
		return ROLE_NONE;
	*ret = ids_of(task);
	if (!settings.follows_all)
		return role_of_target(ret->tid) ?: role_of_target(TARGET_PROCESS | ret->pid);
	if (!ret->tid)
		return ROLE_NONE;
	if (role_of_target(TARGET_PROCESS | ret->pid) == ROLE_READER) {
		control.skipped_reader = true;
		return ROLE_NONE;
	}
	return is_new && settings.no_inherit ? ROLE_SIBLING : ROLE_TRACED;
}

// Only for use without `settings.follows_all`.
INLINE enum target_role role_of_child(struct task_struct *child, const struct task_struct *parent,
				      enum target_role parents_role, struct task_ids *ret)
{
	*ret = ids_of(child);
	if (parents_role == ROLE_TRACED && !settings.no_inherit)
		return ROLE_TRACED;
	return child->tgid == parent->tgid ? ROLE_SIBLING : ROLE_NONE;
}

INLINE struct followed_thread *find_thread(struct task_struct *task)
{
	return thread_storage(task, 0);
}

INLINE struct followed_thread *add_thread(struct task_struct *task, struct task_ids ids,
					  enum target_role role)
{
	if (role == ROLE_NONE)
		return NULL;
	struct followed_thread *thread = thread_storage(task, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_lost_event();
		return NULL;
	}
	// Another CPU may be signalling the thread, and adding it too.
	if (role == ROLE_TRACED && thread->role == ROLE_NONE)
		__sync_fetch_and_add(&control.live_threads, 1);
	thread->ids = ids;
	thread->role = role;
	return thread;
}

INLINE void send_name(const struct followed_thread *thread, const char *name)
{
	struct {
		struct ring_event event;
		char name[EVENT_COMM_SIZE];
	} record = { event_of(EVENT_RENAME, thread->ids) };
	bpf_probe_read_kernel_str(record.name, sizeof(record.name), name);
	send_update(&record.event, sizeof(record));
}

// NULL if the thread is not followed.
INLINE struct followed_thread *find_or_add_thread(struct task_struct *task)
{
	struct followed_thread *thread = find_thread(task);
	if (thread)
		return thread;
	struct task_ids ids = { 0 };
	enum target_role role = role_of_unknown(task, &ids);
	thread = add_thread(task, ids, role);
	// The thread may be gone before user space can read its name from /proc.
	if (thread && settings.follows_all)
		send_name(thread, task->comm);
	return thread;
}

// Every thread of a launched command is added when it is created, or at the command's first call.
INLINE struct followed_thread *thread_of(struct task_struct *task, bool is_launched)
{
	return is_launched ? find_thread(task) : find_or_add_thread(task);
}
