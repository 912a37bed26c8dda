// The binaries behind a selection, and OProfile's warnings about those that are lost or rebuilt.
#pragma once

#include "compat/report/selection.h"

// Start it zeroed. It borrows from the selection.
struct op_binaries {
	struct search search; // a shallow copy of the selection's
	VECTOR(struct originals) events; // one for each of the selection's
	struct string_set said;
};

void op_binaries_init(struct op_binaries *binaries, const struct selection *selection);
void op_binaries_deinit(struct op_binaries *binaries);

// Prints a line on stderr, unless it was printed before.
PRINTF(2) void op_binaries_say(struct op_binaries *binaries, const char *format, ...);
// Says why a file is not to be had, if it is not.
void op_binaries_warn(struct op_binaries *binaries, struct originals *originals, uint32_t image);

// False for the kernel, the vDSO and what a JIT made.
static inline bool op_is_file(const struct profile_image *image)
{
	return image->kind == CAPTURE_IMAGE_FILE && image->path[0] != '[';
}
