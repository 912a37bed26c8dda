// Tells the programs which memory to copy beside a thread's stack: what the unwinder has missed
// where they copy only the start of a stack. Use it from the recording thread.
#pragma once

#include "engine/perf/bpf/loader.h"
#include "target/memory_request.h"

struct thread_request {
	struct memory_request request;
	uint64_t last_missing;
	unsigned windows_opened;
};
DEFINE_MAP(thread_request_map, struct thread_request)

// Start it zeroed but for the first member.
struct memory_requests {
	const struct sampler_programs *programs; // borrowed
	struct thread_request_map threads;
};

void memory_requests_deinit(struct memory_requests *requests);
// A stack that began at `sp` was truncated for lack of the word at `missing`.
void memory_requests_extend(struct memory_requests *requests, pid_t tid, uint64_t sp,
			    uint64_t missing);
// The thread has ended, or runs another program.
void memory_requests_remove(struct memory_requests *requests, pid_t tid);
