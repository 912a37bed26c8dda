// Keeps two sondes from writing a file of one name, from before the file exists until it is
// complete. It takes no lock file, and ends with the process. Use one from one thread at a time.
//
// The file that has the name is locked, which also holds across NFS. Until the new file has the
// name, a byte of its folder is locked too. Any user could hold that lock, so a contender waits for
// it for three seconds, and then goes on.
#pragma once

#include "base/draft.h"

struct name_lock;

// For `name` in the folder `dir_fd`; `path` is for messages. Fails with EBUSY if another sonde is
// writing it. It copies all three.
MUST_USE struct error *name_lock_create(int dir_fd, const char *name, const char *path,
					struct name_lock **ret);
void name_lock_destroy(struct name_lock *lock);
DEFINE_CLEANUP(name_lock)

// The regular file that has the name, open for writing and borrowed; -1 if it cannot be opened.
int name_lock_file(const struct name_lock *lock);
// Whether anything had the name.
bool name_lock_is_taken(const struct name_lock *lock);

// Call it just before the draft `fd` gets the name. That file then holds the lock for as long as it
// is open, so `lock` can be destroyed afterwards. If another file has got the name meanwhile, this
// fails, and keeps the draft as NAME.PID.
MUST_USE struct error *name_lock_pass_on(const struct name_lock *lock, struct draft *draft, int fd);
