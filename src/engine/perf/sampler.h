// The perf engine: samples any scope, by any events. The kernel copies each sample's registers and
// stack, and the recorder unwinds them. Use it from the recording thread.
#pragma once

#include "record/engine.h"
#include "record/sampling.h"

// If it fails, event_error_is_general() says whether another engine may work.
MUST_USE struct error *sampler_create(const struct sampling_setup *setup, struct engine **ret);
