// Lets a trace be summed like samples: each system call counts for its stack with one more frame on
// top, which has the call's name. Private to profile/.
#pragma once

#include "profile/key.h"
#include "profile/load/request.h"

struct call_site {
	uint32_t stack, abi, number;
};

// The calls of one capture. A zeroed one has none.
struct calls {
	struct key_map entries; // by site and task: an index into the profile's, plus one
	VECTOR(struct call_site) sites; // for each of those entries, in order
};

void calls_deinit(struct calls *calls);

// The entry for a call, which is added if it is new. Until calls_add_frames(), it has no stack, and
// the profile must get no other entries.
struct profile_entry *calls_entry(struct calls *calls, struct profile *profile,
				  const struct capture_syscall *call);
// Once the capture has been read to its end: adds the frames to its tables, and their stacks to the
// entries.
void calls_add_frames(const struct calls *calls, struct profile *profile, struct capture *capture,
		      profile_call_namer *put_name);
