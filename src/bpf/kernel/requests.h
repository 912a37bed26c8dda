// Copies the memory that user space has asked for, in addition to a thread's stack.
#pragma once

#include "bpf/kernel/stack.h"
#include "target/memory_request.h"

// By thread id. Only user space changes it, and a lookup takes no lock.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, struct memory_request);
} requests SEC(".maps");

// The verifier of Linux 6.1 refuses a key in the memory that a function's argument points to.
INLINE const struct memory_request *request_of(const struct followed_thread *thread)
{
	if (!thread->is_on_unknown_stack)
		return NULL;
	return bpf_map_lookup_elem(&requests, &(__u32){ thread->ids.tid });
}

// Call it after find_stacks(). Returns how many bytes copy_requested() would try to read.
VERIFIED_ONCE int requested_size(const struct followed_thread *thread)
{
	if (!thread)
		return 0;
	const struct memory_request *request = request_of(thread);
	__u32 size = 0;
	for (int i = 0; request && i < MEMORY_RULES; i++)
		size += request->rules[i].size;
	return size;
}

// Call it after copy_stacks().
VERIFIED_ONCE int copy_requested(struct record_scratch *s, const struct followed_thread *thread,
				 __u64 sp)
{
	if (!s || !thread)
		return 0;
	const struct memory_request *request = request_of(thread);
	for (int i = 0; request && i < MEMORY_RULES; i++) {
		const struct memory_rule *rule = &request->rules[i];
		__u64 address = (rule->base == MEMORY_FROM_SP ? sp : 0) + rule->offset;
		copy_stack_range(s, address, address + rule->size);
	}
	return 0;
}
