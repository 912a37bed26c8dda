// Copies what a process's language runtimes keep outside the thread's stack, at the same instant.
// User space recognises the runtimes, and describes them in a request for each process.
#pragma once

#include "bpf/kernel/go.h"
#include "bpf/kernel/python.h"
#include "runtime/request.h"

// By process id. A lookup takes no lock.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, struct runtime_request);
} runtime_requests SEC(".maps");

// NULL for most processes. After an exec, it describes the old program until user space has caught
// up, so nothing that it leads to may be trusted.
INLINE const struct runtime_request *runtimes_of(const struct followed_thread *thread)
{
	if (!control.has_runtimes)
		return NULL;
	return bpf_map_lookup_elem(&runtime_requests, &(__u32){ thread->ids.pid });
}

// A forked child runs scripts at once, long before user space hears of it.
INLINE void inherit_runtimes(const struct followed_thread *child,
			     const struct followed_thread *parent)
{
	const struct runtime_request *request = runtimes_of(parent);
	if (request && child->ids.pid != parent->ids.pid)
		bpf_map_update_elem(&runtime_requests, &(__u32){ child->ids.pid }, request,
				    BPF_ANY);
}

// For the current task, after find_stacks(). Returns 0 if copy_runtime_state() would add nothing,
// and otherwise a rough number of bytes, by which its cost is judged.
INLINE __u32 runtime_state_size(struct followed_thread *thread)
{
	const struct runtime_request *request = runtimes_of(thread);
	__u32 go_size = go_state_size(thread, request ? &request->go : NULL);
	if (!request)
		return go_size;
	return go_size + python_frames_size(thread, &request->python);
}

// For the current task, after copy_stacks().
INLINE void copy_runtime_state(struct record_scratch *s, struct followed_thread *thread)
{
	const struct runtime_request *request = runtimes_of(thread);
	copy_go_state(s, thread, request ? &request->go : NULL);
	if (!request)
		return;
	copy_python_frames(s, thread, &request->python);
}
