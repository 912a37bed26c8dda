// Which of a session's slices make one profile. Samples of different events cannot be summed, so
// a session whose event has changed is read one event at a time. Private to profile/.
#pragma once

#include "profile/load/load.h"

// The capture's own name for an event, or NULL. "cycles" will do for "cycles:u", unless there is a
// plain one.
const char *capture_find_event(const struct capture *capture, const char *wanted);

// The event to read, as one of the profile's strings. That is the first event of the newest slice
// that has samples, unless the request names one. NULL if no such slice has it.
const char *slices_choose_event(const struct profile_request *request, struct profile *profile);
