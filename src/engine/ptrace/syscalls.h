// Traces system calls with ptrace, which needs no privilege. With --seccomp-bpf, a launched command
// gets a filter, so that the calls that are not selected do not stop it.
#pragma once

#include "record/engine.h"
#include "record/syscalls/syscalls.h"

MUST_USE struct error *ptrace_syscalls_create(const struct trace_setup *setup, struct engine **ret);
