// The options that say what to measure: a command, -p, -t, -a, -C, --cgroup and --no-inherit.
#pragma once

#include "cli/options/options.h"
#include "run/run.h"

// For a command to have as a child, whose input is a zeroed struct scope. Its kind stays
// SCOPE_COMMAND unless an option names another.
extern const struct option_set scope_option_set;

// After parsing. As in perf, -C alone stands for the machine. Returns whether there is a target.
bool scope_settle(struct run *run);

// The -p of a command that takes no other scope. It does not cover existing descendants.
void scope_add_processes(struct scope *scope, const char *list);
// For a command that has its own options: these append the values of -p and of -C.
void scope_parse_ids(struct id_list *list, const char *option, const char *text);
void scope_parse_cpus(struct id_list *list, const char *text);

// The directory of a cgroup; the text lasts until the next call. `name` is that directory, or its
// path from the root of the cgroup file system, as /proc/PID/cgroup and perf give it. Anything else
// is bad usage.
const char *scope_find_cgroup(const char *name);
