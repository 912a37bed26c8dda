// Whole reads and writes. These return 0 or a descriptor, or a negative errno, and leave the
// wording to callers, who know what the file was for.
#pragma once

#include "base/buffer.h"

// Opens a regular file for reading. It never blocks on a FIFO or wakes a device that someone put
// in the file's place: those give -EINVAL. `flags` may add O_NOFOLLOW.
int file_open_regular(int dir_fd, const char *path, int flags);

// Appends all that is left to read.
int file_read_fd(int fd, struct buffer *out);
// Appends a whole file, such as one under /proc, whose path is given by `format`.
PRINTF(2) int file_read(struct buffer *out, const char *format, ...);
// The text of such a file, which the caller frees. It is empty if the file cannot be read.
ALLOCATES PRINTF(1) char *file_text(const char *format, ...);
// The number that a file such as a sysctl starts with, or `fallback`.
long file_read_number(const char *path, long fallback);

int file_write_all(int fd, const void *bytes, size_t size);

// Appends the first `size` bytes of the regular file `from_fd`, whose position stays as it is.
int file_copy_start(int fd, int from_fd, uint64_t size);

// Makes a nameless file in $TMPDIR, of `size` bytes from `start` and then all that is left of `fd`.
int file_spool(int fd, const void *start, size_t size);

// Tries to write-lock a file that is open for writing, until the last copy of `fd` is closed.
bool file_lock(int fd);
// Whether another open file description holds that lock.
bool file_is_locked(int fd);

// Expands a leading ~/ that the shell has left, as in --output-dir=~/x. The caller frees it.
char *path_expand_home(const char *path);
