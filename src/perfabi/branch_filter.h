// Which branches a CPU is to record, as PERF_SAMPLE_BRANCH_* bits, and the event that counts them.
#pragma once

#include "perfabi/event_spec.h"

// `list` has words such as "any_call,u". Where it names no kind of branch, it means any.
MUST_USE struct error *branch_filter_parse(const char *list, uint64_t *ret);

// The event that counts the taken branches of user space. `cpuinfo` is the text of /proc/cpuinfo.
MUST_USE struct error *branch_event_find(const struct pmus *pmus, const char *cpuinfo,
					 struct event_spec *ret);
