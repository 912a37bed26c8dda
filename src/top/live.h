// `sonde top` on a recording that is going on: a run, with a screen that shows its samples.
#pragma once

#include "top/live_source.h"

// The caller has filled in the first part of `top`, and afterwards frees the sampling's events.
// It returns an error only if the run could not begin.
MUST_USE struct error *top_live_run(struct top_live *top, const struct run_reporter *reporter,
				    struct run_outcome *ret);
