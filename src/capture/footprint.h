// Reckons the memory that a capture's records take once they are read, with the profile and the
// view that are made of them. The reader refuses a capture whose footprint outgrows its allowance
// (base/allowance.h), and the writer pads the file so that its own never do. Private to capture/.
#pragma once

#include "base/vector.h"
#include "capture/records.h"

struct frame_uses {
	uint32_t stacks, places;
};

// Zeroed, it is that of no records.
struct footprint {
	uint64_t bytes;
	uint32_t longest_chain; // the most places that one frame has
	uint32_t abi; // of the latest system call
	VECTOR(struct frame_uses) frames; // by id, less one
};

void footprint_add_string(struct footprint *footprint, size_t size);
// Samples and system calls are only summed, and so take nothing, unless there is a timeline.
void footprint_add(struct footprint *footprint, const struct capture_record *record,
		   bool with_timeline);

static inline void footprint_deinit(struct footprint *footprint)
{
	vector_free(&footprint->frames);
}
