// Fills the map that says which system calls the programs report, and what they copy for each.
#pragma once

#include "bpf/programs.h"
#include "syscall/selection.h"

// Call it between loading the programs and attaching them.
MUST_USE struct error *plans_store(const struct programs *programs,
				   const struct syscall_selection *selection);
