// Tries each event that has a name on this machine, for `sonde events`.
#pragma once

#include "run/doctor/findings.h"

// Returns whether to go on. The finding lasts for the call.
typedef bool event_finding_visitor(void *context, const struct event_finding *finding);

// Visits the events that `pattern` matches: as part of their name, as a glob, or as their kind.
// NULL matches all. Returns the cause if perf events as such are denied, in which case every event
// has been visited as one that does not work.
MUST_USE struct error *doctor_try_events(const char *pattern, event_finding_visitor *visit,
					 void *context);
