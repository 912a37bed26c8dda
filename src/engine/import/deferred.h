// Holds samples until their user callchain arrives. With `defer_callchain` (Linux 6.19), a sample
// has a cookie in place of its user frames. A record with that cookie brings them when the thread
// returns to user space, unless it is lost or the thread never returns. Use it from one thread.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/vector.h"

// All the samples between a thread's entry to the kernel and its return have one cookie.
struct deferred_thread {
	uint64_t cookie;
	struct buffer records;
};

// Start it zeroed but for the first two members.
struct deferred {
	// `user_frames` is empty for a sample whose frames never came.
	void (*deliver)(void *context, struct span sample, struct span user_frames);
	void *context;

	struct id_map by_tid; // an index plus one
	VECTOR(struct deferred_thread) threads;
	uint64_t held_bytes;
};

// Copies the record. The thread's samples with another cookie are delivered without frames.
void deferred_hold(struct deferred *deferred, uint32_t tid, uint64_t cookie, struct span sample);
// Delivers the thread's samples, if they have this cookie.
void deferred_join(struct deferred *deferred, uint32_t tid, uint64_t cookie,
		   struct span user_frames);
// These deliver the samples of one thread, or of all, without user frames.
void deferred_give_up(struct deferred *deferred, uint32_t tid);
void deferred_finish(struct deferred *deferred);
void deferred_deinit(struct deferred *deferred);
