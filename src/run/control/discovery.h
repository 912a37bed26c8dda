// Finds the runs of `sonde calls` and `sonde branches`, and works out which of them a word names.
// It reads only /proc, so that no run is disturbed but those that are chosen.
#pragma once

#include "base/error.h"
#include "target/procfs/proc.h"

struct control_choice {
	pid_t sonde;
	struct id_list named; // the run's processes that were named; none if the run itself was
};

struct control_choices {
	struct control_choice *items; // a VECTOR, with each run once
	size_t count, capacity;
};

// The abstract socket on which the run of `sonde` listens. The caller frees it.
char *control_address_of_run(pid_t sonde);

void control_choices_free(struct control_choices *choices);

// Adds the caller's own runs, and with `of_all_users` everyone else's too.
void control_choose_all(struct control_choices *choices, bool of_all_users);

// Adds the run that `word` names: by the id of its sonde, or by the id or name of a process in it.
// A name counts only in the caller's own runs. A name that matches in several runs is refused,
// unless `may_match_several`.
MUST_USE struct error *control_choose_named(struct control_choices *choices, const char *word,
					    bool may_match_several);

// Whether the process is traced by `sonde`, or by the tracer process that is its child.
bool control_run_traces(pid_t sonde, pid_t pid);
