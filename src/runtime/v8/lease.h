// For how long a cached fact about an address is believed without reading the target again.
//
// To check every frame would take several system calls each. But an old object leaves its address
// only in a full collection, and a frame that held its successor would also hold another closure.
// So a check is skipped if the frame has the same closure as before, and the last check was
// recent compared with how long the object has stayed in place.
#pragma once

#include "base/clock.h"

#define V8_LONGEST_LEASE_NS (100 * NS_PER_MS)
#define V8_AGE_PER_LEASE 16

struct v8_lease {
	uint64_t first_ns; // the fact was first read no later than this
	uint64_t checked_ns; // and last read no earlier than this
	uint64_t closure; // of the frame for which it was last read
};

// `checked_ns` is the memory's `refreshed_ns` from before the check.
static inline void v8_lease_renew(struct v8_lease *lease, uint64_t checked_ns, uint64_t closure)
{
	lease->checked_ns = checked_ns;
	lease->first_ns = lease->first_ns ?: now_ns();
	lease->closure = closure;
}

static inline bool v8_lease_covers(const struct v8_lease *lease, uint64_t event_ns,
				   uint64_t closure)
{
	uint64_t age_ns = lease->checked_ns - MIN(lease->first_ns, lease->checked_ns);
	uint64_t term_ns = age_ns / V8_AGE_PER_LEASE;
	return event_ns <= lease->checked_ns ||
	       (closure == lease->closure &&
		event_ns <= lease->checked_ns + MIN(term_ns, V8_LONGEST_LEASE_NS));
}
