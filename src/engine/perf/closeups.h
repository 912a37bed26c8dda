// What the perf engine cannot get from the kernel's samples, it gets by a close look at the live
// thread: stacks that do not fit the kernel's copy, and where threads wait. It uses ptrace only for
// the moment of each look.
//
// The outer frames of a cut sample are gone for good, so the sample is not completed. It is
// replaced: the thread is stopped at the next moment when it runs with a stack that would also have
// been cut. The kernel's samples thus decide how much time is spent that deep, and the stops decide
// where. One stop replaces all the samples since the last, so stops can be kept far apart. Use it
// from the recording thread.
#pragma once

#include "engine/perf/streams.h"
#include "record/sampling.h"
#include "record/stacks/waits.h"

struct closeups;

struct cut_sample {
	struct capture_sample sample;
	struct recorded_stack stack;
	uint64_t sp;
	size_t copied; // bytes of it
	bool in_kernel;
};

// `catch_up` passes on the engine's pending records. It may call closeups_replace(). Waits are
// samples of `event`.
struct closeups *closeups_create(const struct sampling_setup *setup, uint32_t event,
				 struct streams *streams);
// Lets all threads go. It accepts NULL.
void closeups_destroy(struct closeups *closeups);
// Lets all threads go, writes the last samples, and adds its figures to `end`, which has the CPU
// time. Only closeups_rest() and closeups_destroy() may follow.
void closeups_stop(struct closeups *closeups, struct capture_end *end);

// NULL without --wall.
struct waits *closeups_waits(const struct closeups *closeups);

// False if the sample cannot be replaced.
bool closeups_replace(struct closeups *closeups, const struct thread *thread,
		      const struct cut_sample *cut);

// Call it after each batch of records and each SIGCHLD. Returns how soon it is needed again.
uint64_t closeups_pump(struct closeups *closeups);
// Lets all threads go, until the next pump. It accepts NULL.
void closeups_rest(struct closeups *closeups);
