// Tells when a thread may run without stopping for system calls. Its plain calls then cost no stop
// and a trap costs one, in place of two each. But any other call costs three, so the thread has to
// have been calm for a while. Private to this engine.
#pragma once

#include "arch/translator.h"
#include "engine/exact/tracer/executor.h"

// A plain call changes nothing that we follow, and waits for nothing but a file system.
bool call_is_passthrough(uint64_t number);
// Sets the bytes of a watch list for all other calls.
void passthrough_fill_trap_table(uint8_t list[TRAP_TABLE_SIZE]);

// For a stopped thread that has trapped, or is making a plain call.
void passthrough_extend_streak(struct task *task);

static inline void passthrough_end(struct task *task)
{
	task->passthrough_streak = 0;
}

bool passthrough_is_active(const struct task *task);
