// The options that say what to measure, other than a command: -p, -t, -a, -C, --cgroup and
// --no-inherit.
#pragma once

#include <argp.h>

#include "target/scope.h"

// For a command to have as a child, whose input is a zeroed struct scope. Its kind stays
// SCOPE_COMMAND unless an option names another.
extern const struct argp scope_argp;

// What -p does, for a command that takes no other scope.
void scope_add_processes(struct scope *scope, const char *list);

// The scope and the command, which may be NULL, as the words of a command line. They end with NULL.
char **scope_words(const struct scope *scope, char *const command[]);
void scope_words_free(char ***words);
