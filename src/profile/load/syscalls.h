// Lets a trace be summed like samples: each system call counts for its stack with one more frame on
// top, which has the call's name. Private to profile/.
#pragma once

#include "profile/key.h"
#include "profile/load/request.h"

struct syscall_site {
	uint32_t stack, abi, number;
};

// The calls of one capture. A zeroed one has none.
struct syscall_sums {
	struct key_map entries; // by site and task: an index into the profile's, plus one
	VECTOR(struct syscall_site) sites; // for each of those entries, in order
};

void syscall_sums_deinit(struct syscall_sums *calls);

// The entry for a call, which is added if it is new. Until syscall_sums_add_frames(), it has no
// stack, and the profile must get no other entries.
struct profile_entry *syscall_sums_entry(struct syscall_sums *calls, struct profile *profile,
					 const struct capture_syscall *call);
// Once the capture has been read to its end: adds the frames to its tables, and their stacks to the
// entries.
void syscall_sums_add_frames(const struct syscall_sums *calls, struct profile *profile,
			     struct capture *capture, profile_call_namer *put_name);
