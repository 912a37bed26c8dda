// The perf engine: samples a launched command, its threads and its children, from its exec on.
// The kernel copies each sample's registers and stack, and the recorder unwinds them. Use it from
// the recording thread.
#pragma once

#include "record/engine.h"
#include "record/sampling.h"

MUST_USE struct error *sampler_create(const struct sampling_setup *setup, struct engine **ret);
