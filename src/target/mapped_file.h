// Finds the file behind a mapping. A path does not identify it: the file may have been deleted or
// replaced, may exist only in memory, or may belong to another mount namespace.
#pragma once

#include <sys/stat.h>

#include "target/proc.h"

// Offers `accept` each regular file that may be the one, until it returns true. The descriptor is
// `accept`'s to close. Where the mapping has an inode number, only a file that has it is offered;
// a build id is for `accept` to check.
bool mapped_file_find(pid_t pid, const struct target_mapping *mapping,
		      bool (*accept)(void *context, int fd), void *context);

// Where the start of the same file is mapped, or 0. False if the mapping is gone.
bool mapped_file_header(pid_t pid, const struct target_mapping *mapping, uint64_t *ret);
