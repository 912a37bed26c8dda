// The code that one process generates as it runs, named by its /tmp/perf-PID.map. Such code comes
// and goes at the same addresses, so it is named at once, on the recording thread.
#pragma once

#include "record/names/places.h"
#include "unwind/table.h"

struct jit;

// Call it while the process lives. One that was forked from `parent`, which may be NULL, uses that
// map until it has its own. A map last changed before `born_ns`, in real time, is a leftover.
struct jit *jit_create(struct places *places, pid_t pid, struct jit *parent, uint64_t born_ns);
// For a process that is long gone. It has no table, and its code gets no names.
struct jit *jit_create_nameless(struct places *places);
// Call it when the process has ended: some runtimes write their map only then.
void jit_release(struct jit *jit);

struct unwind_table *jit_table(struct jit *jit);
// Catches up with the process, before the frames of an event at `time_ns` are looked up.
void jit_refresh(struct jit *jit, uint64_t time_ns);

// These define what they return in the capture, if it is new.
uint32_t jit_image_id(struct jit *jit);
uint32_t jit_frame_id(struct jit *jit, uint64_t address, bool is_return);
