// The mode of `trace`: records system calls.
#pragma once

#include "record/syscalls/syscalls.h"
#include "run/mode.h"

struct tracing_mode {
	struct run_mode mode;
	struct trace_setup setup; // the owner sets the selection, the stacks and `uses_seccomp`
	struct call_filter filter; // the owner frees it
	bool wants_kernel_stacks; // even if no output has stacks, so that the setup has none
	uint64_t ticked_ns;
};

extern const struct run_mode_ops tracing_ops;

// Whether a trace with this selection and filter would have had a record of a saved trace.
// `call` is the record's, if that is a system call.
bool tracing_wants_record(const struct tracing_mode *tracing, const struct capture *capture,
			  const struct capture_record *record, const struct syscall_call *call);
