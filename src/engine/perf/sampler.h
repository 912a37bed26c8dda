// The perf engine: samples a launched command, its threads and its children, from its exec on.
// The kernel copies each sample's registers and stack, and the recorder unwinds them. Use it from
// the recording thread.
#pragma once

#include "record/recorder.h"
#include "target/launch.h"

struct sampler;

// `recorder` is borrowed. `pid` has yet to exec.
MUST_USE struct error *sampler_create(struct recorder *recorder, pid_t pid, uint32_t frequency_hz,
				      struct sampler **ret);
void sampler_destroy(struct sampler *sampler);
DEFINE_CLEANUP(sampler)

// Waits a few milliseconds at most, then records what has arrived. Returns whether `wake_fd` is
// readable.
bool sampler_pump(struct sampler *sampler, int wake_fd);

// Records the last events, and says in `end` how much CPU time the samples stand for.
void sampler_stop(struct sampler *sampler, const struct launch *launch, struct capture_end *end);
