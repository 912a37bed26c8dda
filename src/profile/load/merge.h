// Moves the definitions of captures into a profile, deciding which of them are the same thing.

#pragma once

#include "profile/functions.h"
#include "profile/load/request.h"

struct merger {
	struct profile *profile; // borrowed
	profile_demangler *demangle;
	enum shown_frames frames;
	struct key_map images, tasks;
	struct function_index functions;
	uint32_t *places; // owned: the innermost one of each frame of the latest capture
	uint64_t room_for_names; // in bytes, for those of the latest capture
};

void merger_deinit(struct merger *merger);

// Adds the tables of a capture that has been read to its end. The entries from `first_entry` on
// came from it, and have its ids: they get the profile's.
void merger_add(struct merger *merger, const struct capture *capture, size_t first_entry);

// After the last capture: gives images and functions that share a name longer names to show.
void merger_finish(struct merger *merger);

// Gives an empty profile the names of a capture that has been read to its end. Returns the
// innermost place of each of its frames, which the caller frees.
uint32_t *profile_add_names(struct profile *profile, const struct capture *capture,
			    profile_demangler *demangle);
