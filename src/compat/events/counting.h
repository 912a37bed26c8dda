// From the events that ocount was asked for to those that sonde counts. A clock stands in for
// cycles where they cannot be counted, and is then called TIMER. Use it from one thread.
#pragma once

#include "compat/events/event.h"
#include "run/modes/counting.h"

// Start it zeroed, and deinitialise `native`.
struct op_counting {
	struct op_spec specs[OP_MOST_EVENTS]; // one for each native event
	struct counting_mode native;
};

// With no event in `asked`, it chooses the default. It says on stderr what the clock counts.
MUST_USE struct error *op_counting_init(struct op_counting *counting, const struct op_setup *asked,
					bool covers_cpus);
