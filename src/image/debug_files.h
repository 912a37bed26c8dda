// Finds the files on this machine that hold an image's debug information. A candidate counts only
// if its build id matches, or else its checksum.
#pragma once

#include "image/elf_file.h"

struct debug_files {
	struct elf_file *debug; // the separate debug file, unless the image has DWARF of its own
	struct elf_file *supplement; // the DWARF that dwz moved out to share with other files
};

// A search may have to read a whole file for its checksum, or wait for a slow file system. So a
// search for a live process, which comes with a root directory, runs in the background. Any thread
// may ask for its result.
struct debug_search;

// `file` must outlive the search, and `path` is its path or NULL. It looks under the directory
// `root_fd` (borrowed for the call), unless that is -1, and then under our own root.
struct debug_search *debug_search_create(const struct elf_file *file, const char *path,
					 int root_fd);
// Takes both files, as if they had been found.
struct debug_search *debug_search_of_files(struct debug_files files);
void debug_search_destroy(struct debug_search *search);

// The search owns the files; each is NULL if there is none. debug_search_wait() waits for the
// search to end, while debug_search_peek() gives no files until then.
struct debug_files debug_search_wait(struct debug_search *search);
struct debug_files debug_search_peek(const struct debug_search *search);

// The first part of a search, on the calling thread: the separate debug file, by build id or
// .gnu_debuglink. The caller owns it, and its path in *ret_path.
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, int root_fd,
				 char **ret_path);
// Empty if `file` needs no supplement.
struct build_id debug_file_supplement_id(const struct elf_file *file);
