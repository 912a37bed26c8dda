// Profiles of a recording that is still going on. Memory and work grow with the number of
// distinct stacks, not of samples.
//
// The recording side only adds each sample to a sum. The viewing side takes those sums and the new
// definitions now and then, in one short step, and from there on works with its own copy. So
// however long a profile takes to make or to show, the recording does not wait for it.
#pragma once

#include "profile/key.h"
#include "profile/load/load.h"

// One sample for each stack, task, event and state, with the others counted in its `repeats`.
struct live_sums {
	VECTOR(struct capture_sample) samples;
	struct key_map numbers; // an index plus one
};

struct live {
	// Both sides use these, so they need one lock.
	struct live_sums fresh;
	uint64_t from_ns; // earlier samples do not count

	// The viewing side's. Its strings belong to the writer's copy of the tables, the mirror.
	struct capture tables;
	struct live_sums arrived, kept;
	struct capture_totals base; // at the last reset
};

void live_init(struct live *live);
void live_deinit(struct live *live);

// Call these three with the lock held.
void live_add(struct live *live, const struct capture_sample *sample);
// `now_ns` is by the capture's clock.
void live_catch_up(struct live *live, const struct capture *mirror, uint64_t now_ns);
void live_reset(struct live *live, const struct capture *mirror, uint64_t from_ns);

// A profile of the samples up to the last live_catch_up().
MUST_USE struct error *live_profile(struct live *live, const struct profile_request *request,
				    struct profile **ret);
