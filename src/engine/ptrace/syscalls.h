// Traces system calls with ptrace, which needs no privilege. A launched command gets a seccomp
// filter if only some calls are selected, so that the others do not stop it.
#pragma once

#include "record/engine.h"
#include "record/syscalls/syscalls.h"

MUST_USE struct error *ptrace_syscalls_create(const struct trace_setup *setup, struct engine **ret);
