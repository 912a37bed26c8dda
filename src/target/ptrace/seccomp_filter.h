// A seccomp filter that stops a tracee for some system calls only, and lets the rest run at full
// speed. A process keeps it for life, and its chosen calls fail once it has no tracer.
#pragma once

#include <linux/filter.h>

#include "base/util.h"

// Whether a process of ours could install one.
bool seccomp_filter_is_possible(void);

// Whether a call stops. It is asked for each number up to `limit`, which stands for all the rest.
typedef bool call_chooser(const void *context, uint32_t abi, uint32_t number);

// The filter also stops for long timed waits, since a retry needs to know when they began. The
// caller frees its instructions.
struct sock_fprog seccomp_filter_build(call_chooser *is_chosen, const void *context,
				       uint32_t limit);
