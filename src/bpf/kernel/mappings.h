// Reports executable mappings as they are made, since /proc may be gone by the time that user space
// unwinds a process's stacks.
#pragma once

#include <linux/errno.h>

#include "bpf/kernel/path.h"

#define MNT_NS_INTERNAL (-EINVAL)
#define MAX_MAPPINGS_IN_RANGE 16

struct mapped_region {
	__u64 start, end, file_offset;
	__u64 file; // 0 for anonymous memory
	bool is_code;
};

// Since Linux 6.7, a mapping of a file in an overlay refers to the file in one of the layers, on an
// internal mount. The path that the process used follows that struct file, in a struct
// backing_file. Older kernels lack that type, so it cannot be named here.
INLINE struct path *visible_path(struct file *file)
{
	struct path *path = path_of(file);
	struct path *user_path = (void *)file + bpf_core_type_size(struct file);
	struct mount *mount = mount_of((__u64)BPF_CORE_READ(path, mnt));
	if ((long)BPF_CORE_READ(mount, mnt_ns) != MNT_NS_INTERNAL ||
	    BPF_CORE_READ(user_path, dentry, d_sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return path;
	return user_path;
}

VERIFIED_ONCE int send_mapping(struct record_scratch *s, struct followed_thread *thread,
			       const struct mapped_region *region)
{
	if (!s || !thread || !region)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct mapping_event *mapping =
		begin_record(s, event_of(EVENT_MAPPING, thread->ids), sizeof(*mapping));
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
		length = build_path(s, (__u64)path);
		copy_built_path(s, mapping + 1, length);
	}
	((char *)(mapping + 1))[bounded(length, PATH_SIZE)] = '\0';
	s->size += length + 1;
	// The drainer is woken at once, since the file may soon be gone.
	if (!send_record(s, settings.ring_size))
		count_lost_update();
	return 0;
}

static long get_vma_region(struct task_struct *task UNUSED, struct vm_area_struct *vma,
			   struct mapped_region *ret)
{
	ret->start = vma->vm_start;
	ret->end = vma->vm_end;
	ret->file_offset = vma->vm_pgoff * settings.page_size;
	ret->file = (__u64)BPF_CORE_READ(vma, vm_file);
	ret->is_code = vma->vm_flags & VM_EXEC;
	return 0;
}

// Reports the mapping at `*address` if it is code, and advances the address past it. If there is
// none, as between two segments of a program, it advances by a page. Returns false if it cannot
// tell.
VERIFIED_ONCE int send_code_at(struct record_scratch *s, struct followed_thread *thread,
			       __u64 *address)
{
	struct mapped_region region = { 0 };
	if (!thread || !address)
		return false;
	long code = bpf_find_vma(bpf_get_current_task_btf(), *address, get_vma_region, &region, 0);
	if (code == -EBUSY) {
		struct ring_event event = event_of(EVENT_MISSED_MAPPING, thread->ids);
		send_update(&event, sizeof(event));
	}
	if (region.is_code)
		send_mapping(s, thread, &region);
	*address = code ? *address + settings.page_size : region.end;
	return code == 0 || code == -ENOENT;
}

VERIFIED_ONCE int send_code_in(struct record_scratch *s, struct followed_thread *thread,
			       __u64 start, __u64 end)
{
	for (int i = 0; i < MAX_MAPPINGS_IN_RANGE && start < end; i++) {
		if (!send_code_at(s, thread, &start))
			break;
	}
	return 0;
}

// Reports what an exec has mapped: the program, its loader and the vDSO.
VERIFIED_ONCE int send_initial_mappings(struct record_scratch *s, struct followed_thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!thread)
		return 0;
	thread->needs_initial_mappings = false;
	__u64 start = task->mm->start_code, end = task->mm->end_code;
	__u64 entry = arch_pc(user_registers(task));
	__u64 vdso = (__u64)BPF_CORE_READ(task, mm, context.vdso);
	send_code_in(s, thread, start, end);
	if (entry < start || entry >= end)
		send_code_in(s, thread, entry, entry + 1);
	return send_code_in(s, thread, vdso, vdso + 1);
}
