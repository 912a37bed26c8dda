// Puts a scope into the programs' terms, and knows when the tasks that it names have ended.
#pragma once

#include "engine/bpf/loader.h"
#include "record/tasks/tasks.h"
#include "target/scope.h"

// Fills in the settings that choose tasks, and adds the seeds. It refuses ids that name nothing.
MUST_USE struct error *targets_choose(const struct scope *scope, struct settings *settings,
				      struct seed_list *seeds);
// After the greeting: adds the descendants that have started since. `clock_offset_ns` is how far
// the kernel's monotonic clock is ahead of ours.
MUST_USE struct error *targets_add_latecomers(const struct scope *scope, struct programs *programs,
					      struct seed_list *seeds, uint64_t clock_offset_ns);
// Has the recorder read the processes that are named by id, while they are sure to be there.
void targets_read(const struct seed_list *seeds, struct tasks *tasks);
// Whether all tasks that were named by id have ended.
bool targets_have_ended(const struct seed_list *seeds);
