// How often each thread made each call, and how long those took. A zeroed summary is empty. Private
// to the trace view.
#pragma once

#include "capture/tables.h"
#include "profile/key.h"
#include "view/text/output.h"
#include "view/trace/style.h"

struct trace_thread {
	uint32_t task; // the latest, since a thread may be renamed
	uint64_t calls;
};

struct trace_errors {
	int code;
	uint64_t count;
};

// One thread's calls of one kind.
struct trace_call_stats {
	uint32_t thread, abi, number;
	uint64_t calls, errors;
	uint64_t total_ns, min_ns, max_ns;
	double squares; // of the deviations from the mean
	VECTOR(struct trace_errors) by_code;
	uint64_t thread_calls; // filled in for sorting
};

struct trace_summary {
	struct id_map thread_ids; // by pid and tid; an index plus one, like `stats_ids`
	struct key_map stats_ids; // by thread and call
	VECTOR(struct trace_thread) threads;
	VECTOR(struct trace_call_stats) all_stats;
	uint64_t calls;
};

void trace_summary_deinit(struct trace_summary *summary);

void trace_summary_add(struct trace_summary *summary, const struct capture *capture,
		       const struct capture_syscall *call);
// Nothing can be added after it.
void trace_summary_write(struct trace_summary *summary, struct output *out,
			 const struct trace_style *style, const struct capture *capture);
