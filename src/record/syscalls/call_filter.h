// Which events of a trace are kept, beyond what -e selects. One filter serves a running trace and a
// saved one. A zeroed filter keeps everything.
#pragma once

#include "base/vector.h"
#include "syscall/model/call.h"

struct call_filter {
	VECTOR(pid_t) hidden_pids;
	uint64_t delay_ns; // from the start of the trace
	uint64_t max_calls; // after which the trace ends; 0 for no end. The caller counts them.

	// These apply to a call once it has ended.
	bool failures_only;
	uint64_t min_duration_ns;
	size_t min_depth;
	VECTOR(const char *) paths; // borrowed globs, of which one must match
};

void call_filter_deinit(struct call_filter *filter);

// `time_ns` counts from the start of the trace.
bool call_filter_wants_event(const struct call_filter *filter, pid_t pid, uint64_t time_ns);

// Whether any of those conditions is set. If so, the trace has only the calls that meet them: no
// records of open calls, signals or exits.
bool call_filter_needs_results(const struct call_filter *filter);
// `depth` is that of the call's stack.
bool call_filter_wants_call(const struct call_filter *filter, const struct syscall_call *call,
			    uint64_t duration_ns, size_t depth);
