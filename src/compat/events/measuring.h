// What operf and ocount share: each measures exactly one of a command, some tasks or some CPUs, and
// ends on SIGINT. These functions exit on bad usage.
#pragma once

#include "compat/setup.h"
#include "compat/tool.h"
#include "run/run.h"

// Appends the specifications of a comma list, which it splits in place.
void op_add_events(struct op_setup *setup, char *list);

// The handler of the command, and of each option that says what to measure. The row's tag is the
// scope_kind, and the input starts with a struct run.
void op_choose_scope(struct option_call *call);
// Call it after parsing, before cli_run().
void op_prepare_run(const struct run *run);

// For the `started` hook: messages from now on start with "TOOL: " instead of "TOOL error: ".
void op_begin_remarks(const char *tool);
