// Keeps two sonde processes from writing the same output file, from before the file exists until it
// is complete. It needs no lock file, and ends with the process. For one thread at a time.
//
// The file that currently has the name is locked, which also works across NFS. Until the new file
// has the name, a byte of its folder is locked too. Any user could hold that lock, so a contender
// waits for it for three seconds, and then goes on.
#pragma once

#include "base/temp_file.h"

struct name_lock;

// For `name` in the folder `dir_fd`; `path` is for messages. Fails with EBUSY if another sonde is
// writing it. It borrows nothing.
MUST_USE struct error *name_lock_create(int dir_fd, const char *name, const char *path,
					struct name_lock **ret);
void name_lock_destroy(struct name_lock *lock);
DEFINE_CLEANUP(name_lock)

// The regular file that has the name, open for writing and borrowed; -1 if it cannot be opened.
int name_lock_file(const struct name_lock *lock);
// Whether the name existed when the lock was created.
bool name_lock_is_taken(const struct name_lock *lock);

// Moves the lock to the temporary file `fd`; call it just before that is renamed into place. The
// file then holds the lock while it is open, so `lock` can be destroyed. If another file has taken
// the name meanwhile, this fails, and keeps the temporary file as NAME.PID.
MUST_USE struct error *name_lock_transfer(const struct name_lock *lock, struct temp_file *temp,
					  int fd);
