// Decides which threads are followed, and keeps what the programs know about each.
#pragma once

#include "engine/bpf/kernel/output.h"

#define MAX_CGROUP_DEPTH 64

enum phase {
	PHASE_UNKNOWN, // it may be in a call whose entry came before us
	PHASE_NEWBORN, // it may yet return from the call that made it
	PHASE_OUTSIDE,
	PHASE_INSIDE,
	PHASE_RESUMED, // inside a call that carries on after a pause
	PHASE_CUT, // our pause may have ended its call early, so the exit is held back
};

struct stack_range {
	__u64 low, high;
};

struct signal_event {
	struct event event;
	__s32 info[EVENT_SIGINFO_SIZE / 4];
};

#define KNOWN_NAME_BITS 3

// Tells a file from one that has since been given the same memory, or another name.
struct file_mark {
	__u64 vfsmount, dentry, parent, name_hash, inode;
	__u32 moves, is_hashed;
};

struct known_name {
	struct file_mark mark;
	__u64 time_ns, length;
	__u64 text[16];
};

struct thread {
	struct task_ids ids;
	__u8 role, phase;

	// Its latest call.
	bool is_32, is_reported;
	__u8 effect;
	__u32 number;
	__u32 missed_rules; // bit N: rule N could not read all that it wanted on entry
	__u64 args[SYSCALL_ARGS];
	struct {
		__u64 time_ns, pc, sp;
		__s64 result;
	} cut;
	// For an exec that has missed rules.
	struct {
		bool succeeded, has_interpreter, has_plain_name;
		__u32 argc, envc;
		__u64 argv[SYSCALL_MAX_ITEMS];
	} exec;

	__u64 stack_top; // where its stack pointer began; 0 if unknown
	struct stack_range own_stack; // a part of that stack, up to its top
	struct stack_range signal_stack; // the alternate stack, as of the last signal
	__u64 interrupted_sp; // where that signal found the thread
	bool runs_go;
	bool has_new_program; // whose mappings are yet to be reported

	struct signal_event held_signal; // if its time is not 0
	struct known_name known_names[1 << KNOWN_NAME_BITS]; // of the files that it has used
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u32);
} seeds SEC(".maps");

// Who we are, as learnt from the greeting. No task is followed before that.
struct {
	__u64 greeted_ns;
	__u64 pid_namespace, root_dentry, root_mount;
	__u32 pid_level;
	int tgid;
} sonde = { 0 };

INLINE __s32 number_at(__u64 pid_address, __u32 level, __u64 *ret_namespace)
{
	struct pid *pid = pointer_to(pid_address);
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
			    (__u64)level * bpf_core_type_size(struct upid);
	*ret_namespace = (__u64)BPF_CORE_READ(upid, ns);
	return BPF_CORE_READ(upid, nr);
}

// 0 if our namespace cannot see it.
VERIFIED_ONCE int visible_number(__u64 pid_address)
{
	struct pid *pid = pointer_to(pid_address);
	__u64 namespace;
	if (BPF_CORE_READ(pid, level) < sonde.pid_level)
		return 0;
	__s32 number = number_at(pid_address, sonde.pid_level, &namespace);
	return namespace == sonde.pid_namespace ? number : 0;
}

INLINE struct task_ids ids_of(struct task_struct *task)
{
	return (struct task_ids){
		visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid)),
		visible_number((__u64)BPF_CORE_READ(task, thread_pid)),
	};
}

INLINE void greet(struct task_struct *task)
{
	__u64 pid = (__u64)BPF_CORE_READ(task, thread_pid);
	sonde.pid_level = task->thread_pid->level;
	number_at(pid, sonde.pid_level, &sonde.pid_namespace);
	sonde.tgid = task->tgid;
	sonde.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	sonde.root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);
	struct event event = event_of(EVENT_GREETING, ids_of(task));
	send(&event, sizeof(event));
	sonde.greeted_ns = event.time_ns;
}

VERIFIED_ONCE int cgroup_is_in_scope(__u64 address)
{
	struct cgroup *group = pointer_to(address);
	for (int depth = 0; group && depth < MAX_CGROUP_DEPTH; depth++) {
		if (BPF_CORE_READ(group, kn, id) == settings.cgroup_id)
			return true;
		group = BPF_CORE_READ(group, self.parent, cgroup);
	}
	return false;
}

INLINE bool is_in_cgroup(struct task_struct *task)
{
	return !settings.cgroup_id ||
	       cgroup_is_in_scope((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

// Whether what the thread does now is to be shown. It may have left the cgroup since we met it.
INLINE bool is_shown(struct task_struct *task, const struct thread *thread)
{
	if (settings.has_cpus) {
		__u32 cpu = bpf_get_smp_processor_id();
		if (!(settings.cpus[bounded(cpu / 64, CPU_LIMIT / 64 - 1)] >> cpu % 64 & 1))
			return false;
	}
	return thread->role == ROLE_TRACED && is_in_cgroup(task);
}

INLINE enum role seeded_role(__u32 key)
{
	const __u32 *role = bpf_map_lookup_elem(&seeds, &key);
	return role ? *role : ROLE_NONE;
}

// For a thread that no followed one is known to have started. A task that is younger than the seeds
// is none of them, whatever its id.
INLINE enum role role_of_stranger(struct task_struct *task, struct task_ids *ret)
{
	bool is_young = task->start_time > (control.seeded_ns ?: sonde.greeted_ns);
	if (!sonde.greeted_ns || (is_young && !settings.follows_all) || task->tgid == sonde.tgid ||
	    task->flags & (PF_KTHREAD | PF_IO_WORKER) || !is_in_cgroup(task))
		return ROLE_NONE;
	*ret = ids_of(task);
	if (!settings.follows_all)
		return seeded_role(ret->tid) ?: seeded_role(SEED_PROCESS | ret->pid);
	if (!ret->tid)
		return ROLE_NONE;
	if (seeded_role(SEED_PROCESS | ret->pid) == ROLE_READER) {
		control.met_reader = true;
		return ROLE_NONE;
	}
	return is_young && settings.no_inherit ? ROLE_SIBLING : ROLE_TRACED;
}

// Unless all tasks are followed.
INLINE enum role role_of_child(struct task_struct *child, const struct task_struct *parent,
			       enum role parents_role, struct task_ids *ret)
{
	*ret = ids_of(child);
	if (parents_role == ROLE_TRACED && !settings.no_inherit)
		return ROLE_TRACED;
	return child->tgid == parent->tgid ? ROLE_SIBLING : ROLE_NONE;
}

INLINE struct thread *find_thread(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

INLINE struct thread *add_thread(struct task_struct *task, struct task_ids ids, enum role role)
{
	if (role == ROLE_NONE)
		return NULL;
	struct thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		lose_call();
		return NULL;
	}
	// Another CPU may be signalling the thread, and adding it too.
	if (role == ROLE_TRACED && thread->role == ROLE_NONE)
		__sync_fetch_and_add(&control.living, 1);
	thread->ids = ids;
	thread->role = role;
	return thread;
}

INLINE void send_name(const struct thread *thread, const char *name)
{
	struct {
		struct event event;
		char name[EVENT_COMM_SIZE];
	} record = { event_of(EVENT_RENAME, thread->ids) };
	bpf_probe_read_kernel_str(record.name, sizeof(record.name), name);
	if (!send(&record.event, sizeof(record)))
		lose_change();
}

// NULL if the thread is not followed.
INLINE struct thread *meet_thread(struct task_struct *task)
{
	struct thread *thread = find_thread(task);
	if (thread)
		return thread;
	struct task_ids ids = { 0 };
	enum role role = role_of_stranger(task, &ids);
	thread = add_thread(task, ids, role);
	// It may be gone before the engine can ask /proc.
	if (thread && settings.follows_all)
		send_name(thread, task->comm);
	return thread;
}
