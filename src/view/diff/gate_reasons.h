// Why the check of --fail-above did not pass, and what to do about it.
#pragma once

#include "profile/diff/gate.h"

struct gate_reason {
	const char *kind; // a name for scripts
	enum side side; // SIDES if it is about both
	struct error *error; // owned; not escaped
};

// One reason for a regression, or one for each caveat that prevented a verdict. A pass has none.
struct gate_reasons {
	struct gate_reason *items; // a VECTOR
	size_t count, capacity;
};

struct gate_reasons gate_reasons_of(const struct diff *diff, const struct gate *gate);
void gate_reasons_free(struct gate_reasons *reasons);
