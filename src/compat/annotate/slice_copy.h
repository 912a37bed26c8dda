// The copy of a slice that goes into an archive. Where a specification chooses among samples, the
// copy has nothing of the others: not their tasks, binaries or names, nor the command line and the
// notes, which may name them.
#pragma once

#include "compat/report/selection.h"

struct slice_copy {
	struct buffer bytes; // empty if the slice has no chosen sample
	uint64_t modified_ns;
	bool includes_earlier; // it has all the samples of the earlier copy
	bool has_unchosen; // some of the earlier copy's samples are not chosen now
};

// `earlier_fd` is the copy that the archive already has, or negative. The caller frees the bytes.
MUST_USE struct error *slice_copy_make(const struct selection *selection, size_t slice,
				       int earlier_fd, struct slice_copy *ret);
