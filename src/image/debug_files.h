// Finds the files that hold an image's debug information. A candidate counts only if its build id
// matches, or else its checksum. The caller owns the result, which is NULL if there is none.
#pragma once

#include "image/elf_file.h"

// Both search under the directory `root_fd`, unless that is -1, and then under our own root.

// The separate debug file of `file`, which is at `path` (or NULL), by build id or .gnu_debuglink.
// Gives its path in *ret_path, which the caller frees.
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, int root_fd,
				 char **ret_path);
// The supplement to the DWARF in `file`: what dwz found that it shares with other files.
struct elf_file *debug_file_find_supplement(const struct elf_file *file, const char *path,
					    int root_fd);

// Empty if `file` needs no supplement.
struct build_id debug_file_supplement_id(const struct elf_file *file);
