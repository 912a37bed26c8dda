// The limits that sonde itself can run into. Much of what it reads is optional, and is passed over
// if it cannot be had. So that such a gap is not blamed on the file or the target, whoever meets a
// limit leaves word here. Any thread may call these.
#pragma once

#include "base/error.h"

// How to raise the limit that the errno value `code` stands for; NULL if it stands for none.
const char *shortage_remedy(int code);

// Remembers `code` if it means that descriptors or memory ran out, and returns it.
int shortage_meet(int code);
// The last such code, or 0.
int shortage_met(void);
void shortage_forget(void);

// Fails unless there are a few descriptors to spare, for the files that we open in passing.
MUST_USE struct error *shortage_check_descriptors(void);

// Whether an allocation can fail. Otherwise the kernel grants any, and kills a process later.
bool shortage_limits_memory(void);
// Whether one of this size would succeed now.
bool shortage_has_room(size_t size);

// Some libraries assert that their allocations succeed. Under a limit on memory, this makes such an
// abort end like any other lack of it.
void shortage_catch_aborts(void);
// Under such a limit the main thread's stack may fail to grow, which would be a crash. This grows
// it while there is room.
void shortage_reserve_stack(void);
