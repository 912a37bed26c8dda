// The basics of all BPF programs: macros, and the members of the kernel's structs that they read.
// libbpf finds the real offsets in the running kernel's BTF (CO-RE), so only names and kinds matter
// here. It is given only the kernel's own types (bpf/object.h), so those of modules cannot be used.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/bpf.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define UNUSED __attribute__((unused))
#define KIB(n) ((n) << 10)
#define MIB(n) ((n) << 20)

// The verifier checks such a function once, not at each call. In return it knows nothing about the
// arguments, so the function tests its pointers for NULL, and it must return a number.
// Where returns are hardened against speculation a call costs 20 ns, so the usual path makes few.
#define VERIFIED_ONCE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

// Defines a program in two variants, in which `setting` is a constant: true in one, and false in
// the other. bpf/programs.c loads the one that matches that member of struct program_settings. This
// shortens start-up, since the verifier spends time even on code that a setting makes unreachable.
#define PROGRAM_VARIANTS(section, name, setting)                 \
	INLINE int name(__u64 *context, bool setting);           \
	SEC(section) int name##_if_##setting(__u64 *context)     \
	{                                                        \
		return name(context, true);                      \
	}                                                        \
	SEC(section) int name##_unless_##setting(__u64 *context) \
	{                                                        \
		return name(context, false);                     \
	}                                                        \
	INLINE int name(__u64 *context, bool setting)

// MIN(value, most), in a form from which the verifier learns the bound however clang optimises.
#define bounded(value, most)                                                               \
	({                                                                                 \
		__u64 bounded_ = (value);                                                  \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(bounded_) : "i"(most)); \
		bounded_;                                                                  \
	})

// Addresses come to BPF as numbers.
INLINE void *pointer_to(__u64 address)
{
	return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

// A tracepoint's arguments, each of which takes 64 bits.
#define ARGUMENT(index) pointer_to(context[index])

INLINE bool read_user(void *out, __u32 size, __u64 address)
{
	return bpf_probe_read_user(out, size, pointer_to(address)) == 0;
}

// Constants that BTF lacks, since they are macros.
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define TASK_DEAD 0x80
#define JOBCTL_TRAP_STOP (1 << 19)
#define SIGNAL_GROUP_EXIT 0x4
#define VM_EXEC 0x4
#define MINOR_BITS 20
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516
#define MAX_ERRNO 4095

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__u32 i_generation;
	void *i_private;
};

struct qstr {
	__u32 hash, len;
	const unsigned char *name;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	void *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct proc_ns_operations {
	const char *name;
};

struct ns_common {
	const struct proc_ns_operations *ops;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root, pwd;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
};

struct mm_struct {
	unsigned long start_code, end_code, start_stack, env_end, exec_vm;
	struct file *exe_file;
	struct {
		void *vdso;
	} context;
};

struct linux_binprm {
	int envc;
	const char *filename, *interp, *fdpath;
};

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct perf_event {
	struct perf_event *parent;
	__u64 id;
};

struct signal_struct {
	int group_exit_code;
	unsigned int flags;
	struct task_struct *group_exec_task;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state; // NOLINT(bugprone-reserved-identifier): the kernel's name
	unsigned int flags, ptrace;
	unsigned int in_execve : 1;
	unsigned long jobctl, nvcsw, sas_ss_sp, sas_ss_size;
	int pid, tgid, exit_code;
	int *clear_child_tid;
	__u64 start_time, self_exec_id;
	struct sched_entity se;
	char comm[16];
	struct task_struct *parent, *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct css_set *cgroups;
	struct thread_struct thread;
};

#pragma clang attribute pop

// The CPU that the task runs on, or last ran on. A kernel for a single CPU does not keep it.
INLINE __u32 cpu_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->thread_info.cpu) ? task->thread_info.cpu : 0;
}

INLINE struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task); // NOLINT(performance-no-int-to-ptr)
}
