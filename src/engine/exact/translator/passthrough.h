// Decides when a thread may run without system call stops. In this passthrough mode, harmless calls
// are made straight from the code cache and cost no stop, and a trap to the tracer costs one stop.
// Otherwise each costs two. But any other call then costs three, so a thread enters the mode only
// after a streak of passthrough calls and traps.
#pragma once

#include "arch/translator.h"
#include "engine/exact/tracer/executor.h"

// A passthrough call changes nothing that we track, and waits for nothing but a file system.
bool call_is_passthrough(uint64_t number);
// Fills in a system call trap table, so that all other calls trap.
void passthrough_fill_trap_table(uint8_t list[TRAP_TABLE_SIZE]);

// For a stopped thread that has trapped, or is making a passthrough call.
void passthrough_extend_streak(struct task *task);

static inline void passthrough_end(struct task *task)
{
	task->passthrough_streak = 0;
}

bool passthrough_is_active(const struct task *task);
