// Caches the paths of the files that a thread uses, since building one would be half of what
// tracing a read or a write costs.
//
// An entry is valid while the file's own dentry is unchanged. That does not show the move of a
// directory above the file. So all entries expire when a followed thread moves anything, and each
// expires after a millisecond in case another thread has.
#pragma once

#include "bpf/kernel/path.h"
#include "engine/bpf/kernel/state.h"

#define PATH_LIFETIME_NS 1000000

__u32 path_generation = 0;

INLINE void invalidate_path_caches(void)
{
	__sync_fetch_and_add(&path_generation, 1);
}

INLINE bool is_same_file(const struct path_cache_key *a, const struct path_cache_key *b)
{
	return !((a->vfsmount ^ b->vfsmount) | (a->dentry ^ b->dentry) | (a->parent ^ b->parent) |
		 (a->name_hash ^ b->name_hash) | (a->inode ^ b->inode) |
		 (a->generation ^ b->generation) | (a->is_hashed ^ b->is_hashed));
}

// Puts the file's path at `out`, which has room for PATH_SIZE bytes, and returns its length.
INLINE __u32 lookup_path(struct record_scratch *s, struct call_thread *thread,
			 const struct path *address, void *out)
{
	struct path path;
	read_words(&path, sizeof(path) / sizeof(__u64), address);
	enter_dentry(s, path.dentry);
	const struct dentry *copy = DENTRY(s);
	struct path_cache_key key = {
		.vfsmount = (__u64)path.mnt,
		.dentry = s->dentry,
		.parent = (__u64)copy->d_parent,
		.name_hash = (__u64)copy->d_name.len << 32 | copy->d_name.hash,
		.generation = path_generation,
		.is_hashed = copy->d_hash.pprev != NULL,
	};
	// Of the files in no directory, pipes and sockets are nameless and differ by inode number.
	// The key may not tell the others apart, so they are not cached.
	bool is_cacheable = key.parent != key.dentry || !key.name_hash;
	if (!key.name_hash) {
		struct inode *inode = copy->d_inode;
		key.inode = BPF_CORE_READ(inode, i_ino);
	}
	struct path_cache_entry *entry =
		&thread->path_cache[key.dentry * 0x9e3779b97f4a7c15 >> (64 - PATH_CACHE_BITS)];
	if (is_same_file(&entry->key, &key) &&
	    s->event.time_ns - entry->time_ns < PATH_LIFETIME_NS) {
		__builtin_memcpy(__builtin_assume_aligned(out, 8), entry->text,
				 sizeof(entry->text));
		return entry->length;
	}
	__u32 length = build_path(s, (__u64)address);
	copy_built_path(s, out, length);
	if (is_cacheable && length <= sizeof(entry->text)) {
		entry->key = key;
		entry->time_ns = s->event.time_ns;
		entry->length = length;
		__builtin_memcpy(entry->text, __builtin_assume_aligned(out, 8),
				 sizeof(entry->text));
	}
	return length;
}
