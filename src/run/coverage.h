// Writes the notes that name the processes which a run did not cover: descendants that were left
// out from the start, and processes that were still running at the end.
#pragma once

#include "record/recorder.h"
#include "target/procfs/orphans.h"
#include "target/scope.h"

// Start it zeroed.
struct coverage {
	struct omissions omissions; // for the scope to borrow
	struct orphans *orphans; // or NULL
	VECTOR(struct covered {
		pid_t pid;
		uint64_t start_ticks;
	}) covered;
};

void coverage_deinit(struct coverage *coverage);

// Call it once the engine has attached. `reports_forks` is whether the recorder learns of new
// tasks.
void coverage_begin(struct coverage *coverage, const struct scope *scope, bool reports_forks,
		    struct notes *notes);
// Adds the processes that the recorder knows now. As it stops, an engine may report more processes
// or clear them all, so call this both before and after the stop.
void coverage_add_tasks(struct coverage *coverage, const struct tasks *tasks);
// Adds a note that names the covered processes which still run. That is no news, and so gets no
// note, if the user stopped measuring processes that sonde had attached to. `has_ended` is whether
// the command or the named processes have ended. Returns the note if it names the command alone,
// and otherwise NULL.
const char *coverage_end(struct coverage *coverage, const struct scope *scope, bool has_ended,
			 struct notes *notes);
