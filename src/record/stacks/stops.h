// Measures for how long we hold a thread to read its stack, and spaces those stops so that they
// take a twentieth of its time at most. Use it from the recording thread.
#pragma once

#include "target/meter.h"
#include "target/tracer.h"

// Of one thread. A zeroed one is ready.
struct stop_history {
	uint64_t asked_ns; // when the stop that we await was asked for; 0 if there is none
	uint64_t not_before_ns; // of the next one

	// The rest is private.
	uint64_t last_ns; // how long the last stop took
	uint64_t excess_ns; // stopped time that has not yet delayed a stop
	uint64_t asleep_before_ns, asleep_ns; // at the last request, and after the last stop
	uint64_t sleeps; // the thread's count of them after the last stop
	uint64_t queued_ns; // and its time in the queue then
	uint32_t counted, unmeasured; // its tracee's stops, and those of them since that one
};

static inline bool stops_allowed(const struct stop_history *history)
{
	return now_ns() >= history->not_before_ns;
}

// Call it just before interrupting the thread, with fresh totals.
void stops_begin(struct stop_history *history, const struct activity *activity);
// Call it just before resuming the thread, with totals from during the stop. Returns how long that
// has lasted, along with any others since the last call, such as those that complete a system call
// that we cut short. It charges that time.
uint64_t stops_end(struct stop_history *history, const struct meter *meter,
		   const struct activity *activity, const struct stop *stop);
// At STOP_DETACHED, for a thread that may be traced again.
void stops_detach(struct stop_history *history, const struct tracee *tracee);
// Delays the next stop, so that unwinding a copy, which has just taken this much of our own CPU
// time, leaves us time for other work.
static inline void stops_charge_unwinding(struct stop_history *history, uint64_t cost_ns)
{
	history->not_before_ns =
		MAX(history->not_before_ns, now_ns() + 2 * MIN(cost_ns, 10 * NS_PER_MS));
}

// Delays the next stop, for one that has just lasted this long.
void stops_charge(struct stop_history *history, uint64_t stopped_ns);

// Whether the thread's clocks show time off the CPU and the queue since our last stop. It is cheap.
bool stops_was_asleep(const struct stop_history *history, const struct activity *activity);
// For a stopped thread: whether it has slept of its own accord since our last stop. It is slow.
bool stops_has_slept(const struct stop_history *history, const struct meter *meter,
		     const struct tracee *tracee);
