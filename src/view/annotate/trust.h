// Decides which local files sonde may read on behalf of a capture. A capture may come from anyone,
// so a path in it is not trusted. A build id or a checksum proves that the capture's writer had the
// binary. The sources that such a binary's debug information names may then be read too. A script
// has no binary, so there the proof is that the capture was made here. Private to this folder.
#pragma once

#include "view/annotate/artifacts.h"

// Both of these fail with EPERM. It is for the caller to compare build ids.
MUST_USE struct error *trust_check_binary(const struct artifacts *artifacts,
					  const struct profile_image *recorded,
					  const struct candidate *candidate,
					  const struct image *image);

// Unless the result is for sharing, a file with a source code extension is allowed without checking
// the binary, which has often been rebuilt since the recording.
MUST_USE struct error *trust_check_source(struct artifacts *artifacts,
					  const struct source_artifact *source,
					  const struct candidate *candidate);
