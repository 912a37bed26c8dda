// The branches of one capture, in order, filtered and with their names. Use it from one thread at a
// time.
//
// Names may follow the branches that need them, so the capture is read twice: first for its
// definitions and its last reset. Memory does not grow with its length.
#pragma once

#include "profile/load/load.h"

// Both ends are included.
struct number_range {
	uint64_t first, last;
};

// Of a branch's two ends, one must be in the filter's functions, one in its images, and one in
// `addresses`.
struct branch_selection {
	uint32_t kinds; // a bit for each enum capture_branch_kind; 0 for all
	VECTOR(struct number_range) addresses; // at run time; none for all
	struct number_range indexes;
};

struct branch_end {
	uint32_t run; // the same for all branches with this end, and less than the trace's `runs`
	uint32_t place; // in the profile
	uint64_t address; // at run time
};

struct traced_branch {
	const struct capture_task *task;
	uint64_t index; // among its thread's branches, from 0, counting those that were left out
	uint32_t kind; // enum capture_branch_kind
	struct branch_end from, to;
	// Since the last branch of this thread that passed the filter: whether the trace was
	// interrupted, and how many branches are known to be missing.
	bool is_after_break;
	uint64_t skipped;
};

struct branch_trace {
	// Has names and facts, but no counts. Of the exact facts, only `skipped` and `gaps` are
	// set, and they cover the part of the trace that has been read.
	struct profile *profile;
	const struct capture *capture; // for its definitions
	VECTOR(struct capture_mapping) mappings; // with the ids of the capture
	size_t runs;
	struct branch_cursor *cursor;
};

// Opens the one path of `request`. The trace borrows `selection`, and must be closed even if this
// fails.
MUST_USE struct error *branch_trace_open(struct branch_trace *trace,
					 const struct profile_request *request,
					 const struct branch_selection *selection);
void branch_trace_close(struct branch_trace *trace);

// Returns false at the end. The profile's facts then list any damage.
bool branch_trace_next(struct branch_trace *trace, struct traced_branch *ret);
