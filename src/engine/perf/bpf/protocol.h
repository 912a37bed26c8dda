// What sampling adds to bpf/protocol.h. It is compiled for the programs in kernel/ and for user
// space.
#pragma once

#include "bpf/protocol.h"

// Fixed before the programs are loaded.
struct sampler_settings {
	__u64 period_ns; // of waiting time, for each sample
	__u64 min_wait_ns;
	__u32 time_per_cost; // deep stacks and waits may take one part in this many of a CPU's time
	__u8 filters; // the events sample whole CPUs, and the program keeps the targets' samples
	__u8 times_threads; // it adds up their time in each enum thread_activity
	__u8 samples_waits;
};

// Memory that both sides share while the programs run.
struct sampler_control {
	// Threads are timed between these two. Each is NOT_YET until its time has come.
	__u64 start_ns, stop_ns;
	__u64 min_scanned_ns; // the scan reports the waits that have lasted this long
	__u64 deep_copies_ns; // the time that samples of deep stacks have taken
	__u32 wants_scan; // some waits lack their stacks; user space clears it before each scan
	__u32 scanned_bytes; // the scan pauses when it has sent many; set it to 0 to go on
	__u32 has_requests; // the map of struct memory_request has been used
	// The first sample after a change to executable mappings sets this, and wakes user space.
	// Only user space clears it.
	__u32 has_new_code;
};

#define NOT_YET (~0ULL)

enum thread_activity {
	ACTIVITY_UNKNOWN,
	ACTIVITY_RUNNING,
	ACTIVITY_QUEUED,
	ACTIVITY_ASLEEP,
	ACTIVITIES,
};

// The programs keep one for each CPU.
struct activity_totals {
	__u64 ns[ACTIVITIES];
};

// The comments say what follows the header.
enum sampler_event_kind {
	EVENT_SAMPLE = EVENT_FIRST_OF_ENGINE, // struct sample_event, then a snapshot
	// The thread is asleep. Some of a wait's records have parts of its snapshot.
	EVENT_WAIT, // struct wait_event, then those parts
	EVENT_WAKE, // struct wake_event, then a snapshot of the waker, which the header names
	EVENT_SCAN_WANTED, // nothing: it only wakes user space
	EVENT_NEW_PROGRAM, // nothing: a process has begun to run Python, or a file that had not run
			   // lately
};

enum sampler_event_flag {
	EVENT_IN_KERNEL = EVENT_FIRST_FLAG_OF_ENGINE,
	EVENT_HAS_USER_MODE = EVENT_FIRST_FLAG_OF_ENGINE
			      << 1, // it is no thread of the kernel's own
	EVENT_IS_OVERLOADED = EVENT_FIRST_FLAG_OF_ENGINE << 2, // the rate is lower for lack of room
	EVENT_IS_FROM_SCAN = EVENT_FIRST_FLAG_OF_ENGINE << 3,
};

struct sample_event {
	__u64 event_id; // the kernel's, as PERF_EVENT_IOC_ID gives it
	__u64 period;
	__u32 cpu;
	__u32 count; // it stands for this many samples, each with that period
};

struct wait_event {
	__u64 since_ns; // when the wait began, which also identifies it
	__u32 cpu;
	__u16 is_part; // the stack copy is only the innermost part, or is missing
	__u16 has_no_memory; // the thread is exiting, and has only kernel frames
};

struct wake_event {
	struct task_ids waiter;
	__u64 since_ns;
	__u64 weight_ns; // of a wait that was sampled; 0 if it counts with its own length
	__u32 thinned; // by how many samples the weight exceeds what it would be at the full rate
	__u32 is_followed; // the waker is a thread of a process in the scope
	char comm[EVENT_COMM_SIZE]; // of the waker
};
