// The executable mappings of one process, at one moment. A zeroed space is empty.
//
// The kernel does not report unmapping, so a mapping stays until another takes its place.
#pragma once

#include "record/names/jit.h"
#include "record/tasks/binary.h"
#include "unwind/unwind.h"

struct mapping {
	struct unwind_mapping code; // first, so that a pointer to it can be cast to this struct
	struct binary *binary; // NULL for generated code
	uint64_t file_offset;
	uint64_t time_ns;
	uint64_t identity; // a hash that is equal for all parts of one mapping in /proc
	struct jit_region region; // of generated code
	bool is_ambiguous; // other code has been at these addresses, or is about to be
	_Atomic bool stored; // it has been written to the capture
};

struct address_space {
	VECTOR(struct mapping) mappings; // sorted, and disjoint
};

// Trims or removes what the new mapping overlaps. Pointers to mappings do not survive it.
void address_space_insert(struct address_space *space, const struct mapping *mapping);
struct mapping *address_space_find(const struct address_space *space, uint64_t address);
// `later` is what the process had some time after `space`. Marks whatever differs between them as
// ambiguous in both, and fills the gaps of `space` from `later`.
void address_space_reconcile(struct address_space *space, struct address_space *later);
struct address_space address_space_copy(const struct address_space *space);
void address_space_clear(struct address_space *space);
