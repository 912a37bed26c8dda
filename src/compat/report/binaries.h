// The binaries behind a selection, and OProfile's warnings about missing or rebuilt ones.
#pragma once

#include "compat/report/selection.h"

// Start it zeroed. It borrows from the selection.
struct op_binaries {
	struct artifact_search search; // a shallow copy of the selection's
	VECTOR(struct artifacts) events; // by event of the selection
	struct string_set printed;
};

void op_binaries_init(struct op_binaries *binaries, const struct selection *selection);
void op_binaries_deinit(struct op_binaries *binaries);

// If the image's file is unavailable, prints why.
void op_binaries_warn(struct op_binaries *binaries, struct artifacts *artifacts, uint32_t image);

// False for the kernel, the vDSO and JIT code.
static inline bool op_is_file(const struct profile_image *image)
{
	return image->kind == CAPTURE_IMAGE_FILE && image->path[0] != '[';
}
