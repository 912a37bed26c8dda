// Resolves the path of every file that sonde writes. A path is walked one component at a time, so
// that no link that another user plants along it, at any time, can redirect the write, whatever
// fs.protected_symlinks says.
//
// A symbolic link is followed if it belongs to us, to root, or to the user who ran sudo. Root
// follows no other. An ordinary user follows any link, except in a world-writable folder. In such a
// folder we also refuse another user's FIFO or file, and as root one with a second hard link.
//
// The caller owns the descriptors. An error names the path; it has a remedy only for a refusal.
#pragma once

#include <sys/stat.h>

#include "base/error.h"

static inline bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// Whether `owner` is our user, root, or the user who ran sudo.
bool path_trusts_user(uid_t owner);

// Opens an existing file, such as a FIFO. For /dev/stdout and the like, it dups the descriptor.
MUST_USE struct error *path_open_to_write(const char *path, int *ret);
// Finds where a new file at `path` belongs, after any links. *ret_fd is then an O_PATH descriptor
// of its folder, and *ret_name, which the caller frees, is its name there. If `path` leads to
// something other than a regular file, *ret_fd is open to write to that, and *ret_name is NULL.
MUST_USE struct error *path_resolve(const char *path, int *ret_fd, char **ret_name);
// Whether two paths are one name in one folder, even if no file has it yet.
bool path_is_same(const char *a, const char *b);
// Gives an O_PATH descriptor of the folder that holds base_name(path).
MUST_USE struct error *path_open_parent(const char *path, int *ret);
// The same for `path` itself. Folders that are missing are made with `mode`.
MUST_USE struct error *path_make_folder(const char *path, mode_t mode, int *ret);
