// Decides which files of this machine a capture may have read. A capture may come from anyone, so
// a path in it proves nothing. A build id proves that its writer had the binary, and a binary of
// ours then speaks for its sources. Private to this folder.
#pragma once

#include "view/annotate/originals.h"

// For a binary that has no build id. Both of these fail with EPERM.
MUST_USE struct error *provenance_check_binary(const struct originals *originals,
					       const struct candidate *candidate);

// Unless it is for sharing, a file that is plainly source code needs no binary, which has often
// been rebuilt by then.
MUST_USE struct error *provenance_check_source(struct originals *originals,
					       const struct original_source *source,
					       const struct candidate *candidate);
