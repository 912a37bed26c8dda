// The names that CPU makers give their events, through libpfm4. The library is loaded at the first
// call; without it there are no such events. Use it from one thread.
#pragma once

#include "base/error.h"
#include "perfabi/event_code.h"

// Sets the type and config. The error's code is ENOENT if there is no event of that name.
MUST_USE struct error *pfm_encode(const char *name, struct event_code *ret);
// Visits the events of this machine's CPU, once for each unit mask.
void pfm_each(event_visitor *visit, void *context);
