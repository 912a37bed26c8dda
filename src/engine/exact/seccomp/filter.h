// Works out what a seccomp filter may do with a system call, without making the call. It is pure.
#pragma once

#include <linux/filter.h>

#include "base/util.h"

// Whether the call either runs or fails with an error, whatever its arguments and wherever it is
// made. False if it may kill, raise a signal, feign success or reach a supervisor, and also for a
// program that the kernel would reject. `abi` is an AUDIT_ARCH value.
bool filter_tolerates(const struct sock_filter *code, size_t count, uint32_t abi, uint32_t number);
