// Which samples a profile keeps. A zeroed filter keeps them all.
//
// A sample must pass each kind of condition, by matching any one of that kind's patterns. A pattern
// is a name, a shell glob or, for processes and threads, a number.
#pragma once

#include "profile/profile.h"

struct words {
	const char **items; // borrowed strings, in a VECTOR
	size_t count, capacity;
};

enum filter_state {
	FILTER_ANY_STATE,
	FILTER_RUNNING,
	FILTER_WAITING,
};

struct filter {
	struct words processes, threads;
	struct words images; // that the sample was running in; or the files of scripts
	struct words functions; // anywhere in its stack
	uint64_t from_ns; // counted from the start of each capture
	uint64_t to_ns; // the first time left out; 0 for no end
	uint64_t since_ns, until_ns; // the same two, by the real-time clock
	enum filter_state state;
};

void filter_deinit(struct filter *filter);

// These are for the loader to ask of each sample, before it is summed.
bool filter_wants_task(const struct filter *filter, const struct capture_task *task);

static inline bool filter_has_times(const struct filter *filter)
{
	return filter->from_ns || filter->to_ns || filter->since_ns || filter->until_ns;
}

static inline bool filter_has_names(const struct filter *filter)
{
	return filter->processes.count || filter->threads.count || filter->images.count ||
	       filter->functions.count;
}

// `epoch_ns` is the real time at the capture's time 0.
static inline bool filter_wants_time(const struct filter *filter, uint64_t epoch_ns,
				     uint64_t time_ns)
{
	return time_ns >= filter->from_ns && (!filter->to_ns || time_ns < filter->to_ns) &&
	       epoch_ns + time_ns >= filter->since_ns &&
	       (!filter->until_ns || epoch_ns + time_ns < filter->until_ns);
}

// Cuts a sample that covers the `weight` nanoseconds up to its time down to the wanted times. Its
// count shrinks in proportion, to no less than 1. Returns false if nothing is left.
bool filter_clip_wait(const struct filter *filter, uint64_t epoch_ns,
		      struct capture_sample *sample);

static inline bool filter_wants_state(const struct filter *filter, bool waiting)
{
	return filter->state != (waiting ? FILTER_RUNNING : FILTER_WAITING);
}

// What the conditions that need names allow. Each is NULL if there is no such condition.
struct filter_marks {
	bool *images;
	bool *scripts; // by function: its file is among the images. NULL if `images` is.
	bool *places; // in one of the functions, or in code that was inlined into one
};

// Fails if a pattern of any kind matches nothing. Free `ret` even then.
MUST_USE struct error *filter_mark(const struct filter *filter, const struct profile *profile,
				   struct filter_marks *ret);
void filter_marks_free(struct filter_marks *marks);

// Applies the conditions that need names, and sums what is left. It fails if a pattern matches
// nothing, or if the filter leaves no sample.
MUST_USE struct error *filter_apply(const struct filter *filter, struct profile *profile);

// Sets `marks`, which has an item per function, for those that `pattern` names: in full, mangled,
// or without parameters, template arguments and outer scopes. It fails if there is none.
MUST_USE struct error *filter_mark_functions(const struct profile *profile, const char *pattern,
					     bool *marks);

// If one of the marked functions was folded into script frames, the advice to show it. Else NULL.
const char *filter_folding_remedy(const struct profile *profile, const bool *marks);

// Drops the selected samples that have no marked function in their stack.
void filter_keep_functions(struct profile *profile, const bool *marks);
