// The options that say which events to measure.
#pragma once

#include <argp.h>

#include "record/sampling.h"

// -e, -c, -b and -j, for sampling_argp to have as a child. Its input is a struct sampling_setup.
extern const struct argp sampling_event_argp;

// Adds the events of an -e option. A bad one is bad usage, so then it does not return.
void event_options_add(struct event_specs *events, const char *list);

// Whether a plain timer at a frequency is all that the events ask for, or may fall back to.
bool event_options_allow_timer(const struct sampling_setup *setup);
