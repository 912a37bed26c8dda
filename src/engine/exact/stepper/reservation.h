// Emulates load-exclusive and store-exclusive. Every step clears the CPU's reservation, so a
// stepped store-exclusive always fails and its retry loop never ends. We track the reservation
// instead, and make the store if memory still holds what the thread loaded. Start from a zeroed
// struct.
#pragma once

#include "engine/exact/tracer/executor.h"

struct reserved {
	uint64_t address;
	size_t size; // 0 for nothing
	uint8_t bytes[16];
};

struct reservation {
	struct exclusive next; // the instruction that is being stepped, if `pending` has a size
	struct reserved pending, loaded;
};

// Call these around each step. `code` starts at the pc. The second may change the thread's
// registers, and then changes `state` too.
void reservation_before(struct reservation *reservation, struct code code,
			const struct thread_state *state);
void reservation_after(struct reservation *reservation, struct tracee *tracee,
		       struct thread_state *state);
