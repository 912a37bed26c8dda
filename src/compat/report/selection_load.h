// Reads a selection from a session directory. It prints on stderr which directory that is, and what
// the recordings missed.
#pragma once

#include "compat/report/selection.h"

// `which` is 0, or 1 for the second profile of a difference. `selection` must start zeroed, and
// needs selection_deinit() even after a failure.
MUST_USE struct error *selection_load(struct selection *selection,
				      const struct selection_options *options, size_t which);
