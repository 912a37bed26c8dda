// Names an open file as readlink(2) would in sonde's process. The kernel's own d_path() is not
// open to these programs.
#pragma once

#include <linux/magic.h>

#include "engine/bpf/kernel/threads.h"

#ifndef PID_FS_MAGIC
#define PID_FS_MAGIC 0x50494446
#endif

#define DELETED " (deleted)"

#define MOST_WORDS 7

// As bpf_probe_read_kernel(), for a few whole words. Since Linux 6.2 that needs no call.
INLINE void read_words(void *out, __u32 count, const void *address)
{
	const __u64 *(*cast)(const void *address, __u32 type) = pointer_to(HELPER_FOR_CAST);
	if (!settings.words_type) {
		bpf_probe_read_kernel(out, count * sizeof(__u64), address);
		return;
	}
	const __u64 *words = cast(address, settings.words_type);
#pragma unroll
	for (__u32 i = 0; i < MOST_WORDS; i++) {
		if (i < count)
			__builtin_memcpy(__builtin_assume_aligned(out, 8) + 8 * i, &words[i], 8);
	}
}

INLINE struct file *file_of(int fd)
{
	const struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
	struct file *file = NULL;
	if ((__u32)fd < table->max_fds)
		read_words(&file, 1, table->fd + (__u32)fd);
	return file;
}

INLINE struct path *path_of(struct file *file)
{
	return (void *)file + bpf_core_field_offset(file->f_path);
}

INLINE struct mount *mount_of(__u64 vfsmount)
{
	return pointer_to(vfsmount - bpf_core_field_offset(struct mount, mnt));
}

INLINE char *path_text(struct work *w)
{
	return w->path + bounded(w->path_start, PATH_SIZE);
}

// A read of the kernel's memory may be a call, which costs more than the bytes. So these fetch a
// struct from its start to the last member that we need, and members are then read from the copy.
#define END_OF(pointer, member) \
	(bpf_core_field_offset((pointer)->member) + sizeof((pointer)->member))
#define DENTRY(w) ((struct dentry *)(w)->dentry_copy)
#define MOUNT(w) ((struct mount *)(w)->mount_copy)

INLINE void enter_dentry(struct work *w, struct dentry *dentry)
{
	__u32 size = MAX(END_OF(dentry, d_name.name), END_OF(dentry, d_name.len));
	size = MAX(size, MAX(END_OF(dentry, d_parent), END_OF(dentry, d_hash.pprev)));
	size = MAX(size, END_OF(dentry, d_inode));
	w->dentry = (__u64)dentry;
	if (size <= MOST_WORDS * sizeof(__u64))
		read_words(w->dentry_copy, MOST_WORDS, dentry);
	else
		bpf_probe_read_kernel(w->dentry_copy, size, dentry);
}

INLINE void enter_mount(struct work *w, struct mount *mount)
{
	__u32 size = MAX(END_OF(mount, mnt_parent), END_OF(mount, mnt_mountpoint));
	w->mount = (__u64)mount;
	bpf_probe_read_kernel(w->mount_copy, MAX(size, END_OF(mount, mnt.mnt_root)), mount);
}

// Moves to the folder that the mount covers, unless it is the topmost.
INLINE bool leave_mount(struct work *w)
{
	struct mount *parent = MOUNT(w)->mnt_parent;
	if ((__u64)parent == w->mount)
		return false;
	w->dentry = (__u64)MOUNT(w)->mnt_mountpoint;
	enter_mount(w, parent);
	return true;
}

#define SHORT_NAME 24

// A short name is copied as whole words, with the bytes before it in its dentry. The rest of the
// path then overwrites those.
INLINE void prepend_name(struct work *w, const unsigned char *name, __u32 length)
{
	__u32 end = w->path_start;
	w->path_start -= length + 1;
	if (settings.words_type && length <= SHORT_NAME && end >= SHORT_NAME)
		read_words(w->path + bounded(end - SHORT_NAME, PATH_SIZE), SHORT_NAME / 8,
			   name + length - SHORT_NAME);
	else
		bpf_probe_read_kernel(path_text(w) + 1, bounded(length, NAME_SIZE - 1), name);
	*path_text(w) = '/';
}

// Takes one step towards the root, and returns 1 if that was the last. A path that is too long
// ends with `path_start` at 0.
static long climb(__u32 step, struct work **context)
{
	struct work *w = *context;
	if (w->dentry == sonde.root_dentry && w->mount == (__u64)mount_of(sonde.root_mount))
		return 1;
	if (w->dentry == (__u64)MOUNT(w)->mnt.mnt_root)
		return leave_mount(w) ? 0 : 1;
	if (step)
		enter_dentry(w, pointer_to(w->dentry));
	__u32 length = DENTRY(w)->d_name.len;
	if ((__u64)DENTRY(w)->d_parent == w->dentry)
		return 1;
	if (length >= NAME_SIZE || length + 1 >= w->path_start) {
		w->path_start = 0;
		return 1;
	}
	w->dentry = (__u64)DENTRY(w)->d_parent;
	prepend_name(w, DENTRY(w)->d_name.name, length);
	return 0;
}

// For a file that is in no folder. Returns the size with the NUL.
INLINE long name_pseudo_file(struct work *w)
{
	struct dentry *dentry = pointer_to(w->dentry);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	__u64 magic = BPF_CORE_READ(dentry, d_sb, s_magic);
	__u64 *words = w->name_words;
	if (magic == PIPEFS_MAGIC || magic == SOCKFS_MAGIC || magic == NSFS_MAGIC) {
		struct ns_common *namespace = BPF_CORE_READ(inode, i_private);
		if (magic == NSFS_MAGIC)
			words[0] = (__u64)BPF_CORE_READ(namespace, ops, name);
		else
			words[0] = (__u64)(magic == PIPEFS_MAGIC ? "pipe" : "socket");
		words[1] = BPF_CORE_READ(inode, i_ino);
		long size = bpf_snprintf(w->path, PATH_SIZE, "%s:[%lu]", words, 2 * sizeof(*words));
		// Or the compiler makes one call of the two. A verifier that joins paths then finds
		// no constant format, and starts again with the whole program.
		barrier_var(size);
		return size;
	}
	bool is_anonymous = magic == ANON_INODE_FS_MAGIC || magic == PID_FS_MAGIC;
	words[0] = (__u64)(is_anonymous ? "anon_inode:" : "/");
	words[1] = magic == PID_FS_MAGIC ? (__u64) "[pidfd]" : (__u64)DENTRY(w)->d_name.name;
	words[2] = (__u64)(is_anonymous ? "" : DELETED);
	return bpf_snprintf(w->path, PATH_SIZE, "%s%s%s", words, 3 * sizeof(*words));
}

// Leaves the name at path_text(), without a NUL, and returns its length, or 0 if it has none.
VERIFIED_ONCE int name_file(struct work *w, __u64 path_address)
{
	struct path path;
	read_words(&path, sizeof(path) / sizeof(__u64), pointer_to(path_address));
	if (!w || !path.dentry)
		return 0;
	struct dentry *dentry = path.dentry;
	w->path_start = 0;
	enter_dentry(w, dentry);
	enter_mount(w, mount_of((__u64)path.mnt));
	bool is_root = DENTRY(w)->d_parent == dentry;
	if (is_root && dentry != MOUNT(w)->mnt.mnt_root) {
		long size = name_pseudo_file(w);
		return size > 0 ? size - 1 : 0;
	}

	__u32 end = PATH_SIZE;
	if (!is_root && !DENTRY(w)->d_hash.pprev) {
		end -= sizeof(DELETED) - 1;
		__builtin_memcpy(w->path + PATH_SIZE - (sizeof(DELETED) - 1), DELETED,
				 sizeof(DELETED));
	}
	w->path_start = end;
	struct work *context = w;
	bpf_loop(PATH_SIZE, climb, (void *)&context, 0);
	if (w->path_start == end) {
		w->path_start--;
		*path_text(w) = '/';
	}
	return w->path_start ? PATH_SIZE - w->path_start : 0;
}

// Copies what name_file() left.
INLINE void put_name(struct work *w, void *out, __u32 length)
{
	bpf_probe_read_kernel(out, bounded(length, PATH_SIZE), path_text(w));
}

// The walk would be half of what a read or a write costs, so a name is used again while the file's
// own dentry looks the same. That misses the move of a folder above it: the names are dropped when
// a followed thread moves anything, and after a millisecond in case another has.
#define NAME_LIFE_NS 1000000

__u32 moves = 0;

INLINE void forget_names(void)
{
	__sync_fetch_and_add(&moves, 1);
}

INLINE bool is_same_file(const struct file_mark *a, const struct file_mark *b)
{
	return !((a->vfsmount ^ b->vfsmount) | (a->dentry ^ b->dentry) | (a->parent ^ b->parent) |
		 (a->name_hash ^ b->name_hash) | (a->inode ^ b->inode) | (a->moves ^ b->moves) |
		 (a->is_hashed ^ b->is_hashed));
}

// Puts the name at `out`, which has room for any, and returns its length.
INLINE __u32 recall_name(struct work *w, struct thread *thread, const struct path *address,
			 void *out)
{
	struct path path;
	read_words(&path, sizeof(path) / sizeof(__u64), address);
	enter_dentry(w, path.dentry);
	const struct dentry *copy = DENTRY(w);
	struct file_mark mark = {
		.vfsmount = (__u64)path.mnt,
		.dentry = w->dentry,
		.parent = (__u64)copy->d_parent,
		.name_hash = (__u64)copy->d_name.len << 32 | copy->d_name.hash,
		.moves = moves,
		.is_hashed = copy->d_hash.pprev != NULL,
	};
	// Of the files in no folder, pipes and sockets have no name but a number. Others may differ
	// in nothing that we have looked at.
	bool is_distinct = mark.parent != mark.dentry || !mark.name_hash;
	if (!mark.name_hash) {
		struct inode *inode = copy->d_inode;
		mark.inode = BPF_CORE_READ(inode, i_ino);
	}
	struct known_name *known =
		&thread->known_names[mark.dentry * 0x9e3779b97f4a7c15 >> (64 - KNOWN_NAME_BITS)];
	if (is_same_file(&known->mark, &mark) && w->event.time_ns - known->time_ns < NAME_LIFE_NS) {
		__builtin_memcpy(__builtin_assume_aligned(out, 8), known->text,
				 sizeof(known->text));
		return known->length;
	}
	__u32 length = name_file(w, (__u64)address);
	put_name(w, out, length);
	if (is_distinct && length <= sizeof(known->text)) {
		known->mark = mark;
		known->time_ns = w->event.time_ns;
		known->length = length;
		__builtin_memcpy(known->text, __builtin_assume_aligned(out, 8),
				 sizeof(known->text));
	}
	return length;
}
