// Takes each thread into and out of the executor, as its stops require. Private to this engine.
#pragma once

#include "base/spin.h"
#include "engine/exact/executor.h"
#include "record/watch.h"

DEFINE_MAP(space_map, struct space *)

struct follower {
	struct watch watch;
	struct executor *executor;
	struct space_map spaces; // by process
	uint64_t grace_ends_ns; // while some thread has a signal deferred
	uint64_t checkpoint_due_ns; // in the recorder's time
	struct spin spin;
	size_t cpus;
	bool is_on;
	bool awaits_exec; // a launched command is not yet itself
	bool is_halting; // threads are held once they are outside
	bool needs_restart, has_refused;
};

struct task *task_of(struct tracee *tracee);

void follower_handle(struct follower *follower, const struct stop *stop);
// For a stopped thread that is outside: follows it from here, or lets it run free, as is wanted
// now.
void follower_dispatch(struct follower *follower, struct task *task);
// Ends an outside thread's stream, if it has one. The last to leave a space tidies that up, if
// `tidier` is given, which is a stopped thread in it.
void follower_release(struct follower *follower, struct task *task, struct tracee *tidier);
