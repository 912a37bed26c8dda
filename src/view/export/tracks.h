// A profile as the viewers with a time axis want it: a lane for each thread, along which its stacks
// follow one another without overlapping. Use it from one thread at a time.
//
// Exact counts have no times. Their stacks are laid out as in a flame graph, heaviest first, with
// an instruction for a nanosecond.
#pragma once

#include "view/text/amount.h"

// Stacks form a tree, in which a parent has a smaller index. Stack 0 is the empty one. Inlined
// functions are frames, as are "[truncated]" at the outer end and "[waiting]" at the inner.
struct lane_stack {
	uint32_t parent, frame, depth;
};

struct lane {
	const struct profile_task *task; // with the last names that it had
	size_t first, count; // in `sources`
	uint64_t weight;
};

// A moment of the timeline, or an entry of exact counts. One whose weight is time lasts just that
// long, and may have been moved a little to fit.
struct step {
	uint64_t start_ns, end_ns;
	uint64_t weight;
	uint32_t stack : 31;
	uint32_t is_waiting : 1;
	uint32_t source; // the index of that moment or entry
};

struct steps {
	struct step *items; // in a VECTOR
	size_t count, capacity;
};

struct lanes {
	const struct profile *profile; // borrowed
	VECTOR(struct lane) threads; // by process, then thread
	VECTOR(const struct profile_function *) frames; // only those in some stack
	VECTOR(struct lane_stack) stacks;
	uint64_t interval_ns; // between samples, or else the least that the axis needs to show

	// The rest is private.
	struct lane_entry *entries;
	uint32_t *sources;
	struct steps steps;
};

extern const struct profile_function lanes_waiting;

struct lanes lanes_of(const struct profile *profile);
void lanes_free(struct lanes *lanes);

// In order. They last until the next call.
const struct steps *lanes_steps(struct lanes *lanes, const struct lane *lane);

// Fills `frames` with the `depth` frames of a stack, outermost first.
void lanes_unfold(const struct lanes *lanes, uint32_t stack, uint32_t *frames);

static inline bool lanes_weigh_time(const struct lanes *lanes)
{
	return measure_is_time(&lanes->profile->facts.measure);
}

// Of a step that is not an exact count.
static inline const struct moment *lanes_moment(const struct lanes *lanes, const struct step *step)
{
	return &lanes->profile->timeline.moments.items[step->source];
}

// Neighbouring steps lie far apart in the other tables. A loop that reads those for each step can
// call this to have them ready.
static inline void lanes_look_ahead(const struct lanes *lanes, const struct step *step)
{
	const ptrdiff_t ahead = 8;
	if (lanes->steps.items + lanes->steps.count - step <= ahead)
		return;
	__builtin_prefetch(lanes_moment(lanes, step + ahead));
	__builtin_prefetch(&lanes->stacks.items[step[ahead].stack]);
}

// For exact counts, says what the axis means.
void lanes_put_caveat(struct buffer *out, const struct profile_facts *facts);
