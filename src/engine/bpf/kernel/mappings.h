// Reports executable mappings as they are made, since /proc may be gone by the time that the engine
// comes to a process's stacks.
#pragma once

#include <linux/errno.h>

#include "engine/bpf/kernel/path.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20
#define MAX_MAPPINGS_IN_RANGE 16

struct region {
	__u64 start, end, file_offset;
	__u64 file; // 0 for anonymous memory
	bool is_code;
};

// Since Linux 6.7, what an overlay maps is a file in one of its layers, on a mount that is in no
// namespace. The path that the process knows is kept beside it.
INLINE struct path *visible_path(struct file *file)
{
	struct path *path = path_of(file);
	struct backing_file *backing = (void *)file;
	struct mount *mount = mount_of((__u64)BPF_CORE_READ(path, mnt));
	if (!bpf_core_field_exists(backing->user_path) ||
	    (long)BPF_CORE_READ(mount, mnt_ns) != -EINVAL ||
	    BPF_CORE_READ(backing, user_path.dentry, d_sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return path;
	return (void *)file + bpf_core_field_offset(backing->user_path);
}

VERIFIED_ONCE int send_mapping(struct work *w, struct thread *thread, const struct region *region)
{
	if (!w || !thread || !region)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct mapping_event *mapping =
		begin_record(w, event_of(EVENT_MAPPING, thread->ids), sizeof(*mapping));
	*mapping = (struct mapping_event){
		.start = region->start,
		.size = region->end - region->start,
		.is_vdso = region->start == (__u64)BPF_CORE_READ(task, mm, context.vdso),
	};
	__u32 length = 0;
	if (region->file) {
		struct path *path = visible_path(pointer_to(region->file));
		struct inode *inode = BPF_CORE_READ(path, dentry, d_inode);
		__u32 device = BPF_CORE_READ(inode, i_sb, s_dev);
		mapping->file_offset = region->file_offset;
		mapping->major = device >> MINOR_BITS;
		mapping->minor = device % (1 << MINOR_BITS);
		mapping->inode = BPF_CORE_READ(inode, i_ino);
		mapping->generation = BPF_CORE_READ(inode, i_generation);
		length = name_file(w, (__u64)path);
		put_name(w, mapping + 1, length);
	}
	((char *)(mapping + 1))[bounded(length, PATH_SIZE)] = '\0';
	w->size += length + 1;
	// The drainer is woken at once, since the file may soon be gone.
	if (!send_record(w, settings.ring_size))
		lose_change();
	return 0;
}

static long note_region(struct task_struct *task UNUSED, struct vm_area_struct *vma,
			struct region *ret)
{
	ret->start = vma->vm_start;
	ret->end = vma->vm_end;
	ret->file_offset = vma->vm_pgoff * settings.page_size;
	ret->file = (__u64)BPF_CORE_READ(vma, vm_file);
	ret->is_code = vma->vm_flags & VM_EXEC;
	return 0;
}

// Reports the mapping at `*address` if it is code, moves past it, and returns whether there was
// one.
VERIFIED_ONCE int send_code_at(struct work *w, struct thread *thread, __u64 *address)
{
	struct region region = { 0 };
	if (!thread || !address)
		return false;
	long code = bpf_find_vma(bpf_get_current_task_btf(), *address, note_region, &region, 0);
	if (code == -EBUSY) {
		struct event event = event_of(EVENT_UNSEEN_MAPPING, thread->ids);
		if (!send(&event, sizeof(event)))
			lose_change();
	}
	if (region.is_code)
		send_mapping(w, thread, &region);
	*address = region.end;
	return code == 0;
}

VERIFIED_ONCE int send_code_in(struct work *w, struct thread *thread, __u64 start, __u64 end)
{
	for (int i = 0; i < MAX_MAPPINGS_IN_RANGE && start < end; i++) {
		if (!send_code_at(w, thread, &start))
			break;
	}
	return 0;
}

// What the kernel itself has mapped: the program, its loader and the vDSO.
VERIFIED_ONCE int send_first_mappings(struct work *w, struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!thread)
		return 0;
	thread->has_new_program = false;
	__u64 start = task->mm->start_code, end = task->mm->end_code;
	__u64 entry = arch_pc(user_registers(task));
	__u64 vdso = (__u64)BPF_CORE_READ(task, mm, context.vdso);
	send_code_in(w, thread, start, end);
	if (entry < start || entry >= end)
		send_code_in(w, thread, entry, entry + 1);
	return send_code_in(w, thread, vdso, vdso + 1);
}

// After a call that succeeded. An mmap is told from its arguments, which needs no lock.
INLINE void send_new_mappings(struct work *w, struct thread *thread, __u64 result)
{
	const __u64 *args = thread->args;
	__u64 size = (args[1] + settings.page_size - 1) & -(__u64)settings.page_size;
	if (!(args[2] & PROT_EXEC))
		return;
	if (thread->effect == EFFECT_MAPS) {
		struct region region = { result, result + size, args[5] };
		if (!(args[3] & MAP_ANONYMOUS))
			region.file = (__u64)file_of(args[4]);
		send_mapping(w, thread, &region);
	} else {
		send_code_in(w, thread, args[0], args[0] + size);
	}
}
