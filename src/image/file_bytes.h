// A whole file in memory, safe to read whatever happens to the file. Safe in any thread.
//
// A small file that changed lately is likely to be rebuilt, so it is copied. Any other is mapped.
// If a mapped file is truncated, a SIGBUS handler turns the mapping into zeroes, so threads that
// read one must not block that signal.
#pragma once

#include "base/reader.h"

struct file_bytes;

// Borrows `fd` for the call. Returns NULL, with errno set, on failure.
struct file_bytes *file_bytes_open(int fd);
// Takes `memory`, which came from malloc().
struct file_bytes *file_bytes_adopt(void *memory, size_t size);
void file_bytes_destroy(struct file_bytes *bytes);

struct span file_bytes_span(const struct file_bytes *bytes);

// Whether the bytes differ from what was opened. Once true, it stays true. This looks only at the
// first FILE_BYTES_HEAD bytes and at the length, which is enough if a build id is among them.
#define FILE_BYTES_HEAD 1024
bool file_bytes_changed(struct file_bytes *bytes);
// Whether the file is mapped and not copied. A mapping shows any change to the file, and keeps its
// inode number from being reused.
bool file_bytes_are_mapped(const struct file_bytes *bytes);
// Makes file_bytes_changed() check the mtime too, at the cost of a descriptor. Borrows `fd`.
void file_bytes_watch(struct file_bytes *bytes, int fd);

// While this is on, the calling thread also survives the truncation of files that a library mapped.
void file_bytes_guard_thread(bool on);
