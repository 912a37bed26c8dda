// Tells when a thread may run without stopping for system calls. Its plain calls then cost no stop
// and a trap costs one, in place of two each. But any other call costs three, so the thread has to
// have been calm for a while. Private to this engine.
#pragma once

#include "arch/translator.h"
#include "engine/exact/executor.h"

// A plain call changes nothing that we follow, and waits for nothing but a file system.
bool call_is_plain(uint64_t number);
// Sets the bytes of a watch list for all other calls.
void calm_fill_watch_list(uint8_t list[WATCH_LIST_SIZE]);

// For a stopped thread that has trapped, or is making a plain call.
void calm_grow(struct task *task);

static inline void calm_end(struct task *task)
{
	task->calm = 0;
}

bool task_is_calm(const struct task *task);
