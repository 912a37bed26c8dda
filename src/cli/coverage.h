// Writes the notes that name the processes which a run did not cover: descendants that were left
// out from the start, and processes that were still running at the end.
#pragma once

#include "record/recorder.h"
#include "target/orphans.h"
#include "target/scope.h"

// A zeroed one is ready.
struct coverage {
	struct omissions omissions; // for the scope to borrow
	struct orphans *orphans; // or NULL
	VECTOR(struct covered {
		pid_t pid;
		uint64_t start_ticks;
	}) covered;
};

void coverage_deinit(struct coverage *coverage);

// Once the engine has attached. `reports_forks` is whether it tells the recorder of its tasks.
void coverage_begin(struct coverage *coverage, const struct scope *scope, bool reports_forks,
		    struct notes *notes);
// Remembers the processes that the recorder has now. An engine may report more as it stops, or
// forget them all, so call it both before and after.
void coverage_add_tasks(struct coverage *coverage, const struct tasks *tasks);
// Names those that still run, unless the user asked to stop measuring running processes.
// `has_ended` is whether the command or the named processes have. Returns the note if it names
// the command alone, and otherwise NULL.
const char *coverage_end(struct coverage *coverage, const struct scope *scope, bool has_ended,
			 struct notes *notes);
