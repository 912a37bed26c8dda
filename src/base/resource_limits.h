// The resource limits that sonde itself can hit. Much of what sonde reads is optional, and is
// skipped on failure. Code that hits a limit records it here, so that the missing data is not
// blamed on the file or the target. Safe in any thread.
#pragma once

#include "base/error.h"

// Records `code` if it means that descriptors or memory ran out, and returns it.
int limit_note_errno(int code);
// The last such code, or 0.
int limit_last_errno(void);
void limit_clear_errno(void);

// Fails unless a few descriptors are free, for the files that sonde opens briefly.
MUST_USE struct error *limit_check_descriptors(void);

// Whether a limit can make an allocation fail. Otherwise the kernel overcommits, and kills later.
bool limit_applies_to_memory(void);
// Whether an allocation of this size would succeed now.
bool limit_has_room(size_t size);

// Some libraries assert that their allocations succeed. Under a limit on memory, this makes such an
// abort exit with sonde's out-of-memory message.
void limit_catch_aborts(void);
// Under such a limit the main thread's stack may fail to grow, which would be a crash. This grows
// it while there is room.
void limit_reserve_stack(void);
