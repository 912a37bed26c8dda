// Decides which files of this machine a capture may have read. A capture may come from anyone, so
// a path in it proves nothing. A build id or a checksum proves that its writer had the binary, and
// the sources that a binary of ours names may then be read too. Private to this folder.
#pragma once

#include "view/annotate/originals.h"

// Both of these fail with EPERM. It is for the caller to compare build ids.
MUST_USE struct error *provenance_check_binary(const struct originals *originals,
					       const struct profile_image *recorded,
					       const struct candidate *candidate,
					       const struct image *image);

// Unless it is for sharing, a file that is plainly source code needs no binary, which has often
// been rebuilt by then.
MUST_USE struct error *provenance_check_source(struct originals *originals,
					       const struct original_source *source,
					       const struct candidate *candidate);
