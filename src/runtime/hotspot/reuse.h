// Decides whether what is cached, or what has just been read, was true at the time of an event.
// HotSpot reuses the memory of unloaded classes, and an event is handled some time after it
// happened. So a cache may be too old for an event, and the JVM's memory too new.
#pragma once

#include "runtime/hotspot/tables.h"

#define REUSE_FOREVER INT64_MAX // as a lease

// Start it zeroed.
struct reuse_guard {
	// The JVM's count of unloaded classes. Without one, that of its collections stands in.
	uint64_t counter;
	bool counts_unloading;
	uint32_t count;
	uint64_t counted_ns, changed_ns; // when it was last read, and last found to have changed

	uint64_t event_ns, refreshed_ns; // as the memory has them
	bool is_stopped; // the event's thread, whose frames thus keep their classes and code alive
	bool has_ended; // the JVM's memory is gone
	bool has_seen_reuse;
};

// When a cached thing was last on a stack, and was then found to be as the cache has it.
struct reuse_check {
	uint64_t event_ns, read_ns;
};

void reuse_begin_event(struct reuse_guard *guard, struct target_memory *memory,
		       const struct jvm_layout *layout, bool is_stopped);

static inline struct reuse_check reuse_check_now(const struct reuse_guard *guard)
{
	return (struct reuse_check){ guard->event_ns, guard->refreshed_ns };
}

// Whether a cached thing needs no new check for the current event. The lease limits the harm of the
// other ways in which memory is reused: compiled code is freed, and classes are redefined.
static inline bool reuse_trusts(const struct reuse_guard *guard, struct reuse_check check,
				uint64_t lease_ns)
{
	if (guard->event_ns >= check.event_ns && guard->event_ns <= check.read_ns)
		return true;
	return MIN(check.event_ns, guard->event_ns) > guard->changed_ns &&
	       guard->event_ns <= check.read_ns + lease_ns;
}

// Whether something that has just been read may have come into being after the current event.
// `replaced` is the check of what the cache had in its place, or NULL.
bool reuse_suspects(struct reuse_guard *guard, struct target_memory *memory,
		    const struct reuse_check *replaced);
