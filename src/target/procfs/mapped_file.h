// Finds the file behind a mapping. A path does not identify it: the file may have been deleted or
// replaced, may exist only in memory, or may belong to another mount namespace.
#pragma once

#include <sys/stat.h>

#include "target/procfs/proc.h"

// Passes each candidate regular file to `accept`, which must close the descriptor, until that
// returns true. If the mapping has an inode number, only a file with that inode is a candidate.
// Checking a build id is left to `accept`.
bool mapped_file_find(pid_t pid, const struct target_mapping *mapping,
		      bool (*accept)(void *context, int fd), void *context);

// Gives the address at which offset 0 of the same file is mapped, or 0. False if `mapping` is gone.
bool mapped_file_header(pid_t pid, const struct target_mapping *mapping, uint64_t *ret);
