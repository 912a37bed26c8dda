// Finds the slices that a specification names, and reads the start of each to learn its events.
#pragma once

#include "compat/report/selection.h"

// Fills in the selection's directory, slices and events. The events have no profiles yet.
MUST_USE struct error *selection_find_slices(struct selection *selection);
