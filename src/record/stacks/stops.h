// Measures for how long sonde stops a thread to read its stack, and spaces those stops so that they
// take at most a twentieth of the thread's time. Use it from the recording thread.
#pragma once

#include "target/procfs/thread_stats.h"
#include "target/ptrace/tracer.h"

// The stops of one thread. A zeroed history is ready.
struct stop_history {
	uint64_t asked_ns; // when the pending stop was requested; 0 if none is pending
	uint64_t not_before_ns; // the earliest time for the next stop

	// The rest is private.
	uint64_t last_ns; // how long the last stop took
	uint64_t excess_ns; // stopped time that has not yet delayed a stop
	uint64_t asleep_before_ns, asleep_ns; // time_asleep() at the last request and stop
	uint64_t sleeps; // the thread's voluntary context switches, as of the last stop
	uint64_t queued_ns; // its time in the run queue, as of the last stop
	uint32_t stops_unmeasured; // those that stops_end() has not timed yet
	uint32_t stops_counted; // the tracee's stop_count when it was last read
};

static inline bool stops_allowed(const struct stop_history *history)
{
	return now_ns() >= history->not_before_ns;
}

// Call it just before interrupting the thread, with fresh totals.
void stops_begin(struct stop_history *history, const struct activity *activity);
// Call it just before resuming the thread, with totals read during the stop. Returns the duration
// of this stop and of any others since the last call, such as those that complete an interrupted
// system call. The next stop is delayed in proportion.
uint64_t stops_end(struct stop_history *history, const struct thread_stats *stats,
		   const struct activity *activity, const struct stop *stop);
// Call it at STOP_DETACHED, for a thread that may be traced again.
void stops_detach(struct stop_history *history, const struct tracee *tracee);
// Delays the next stop after unwinding a copy took `cost_ns` of sonde's own CPU time, so that sonde
// has time left for other work.
static inline void stops_charge_unwinding(struct stop_history *history, uint64_t cost_ns)
{
	history->not_before_ns =
		MAX(history->not_before_ns, now_ns() + 2 * MIN(cost_ns, 10 * NS_PER_MS));
}

// Delays the next stop, after one that has just lasted `stopped_ns`.
void stops_charge(struct stop_history *history, uint64_t stopped_ns);

// Delays the next stop by what a stop costs beyond its measured time: the thread's CPU has to wake,
// and its caches are cold. That matters where a thread is stopped all the time, on top of its
// samples.
void stops_charge_resuming(struct stop_history *history);

// A cheap test: whether the thread has spent time neither running nor queued since the last stop.
bool stops_was_asleep(const struct stop_history *history, const struct activity *activity);
// A slow test, for a stopped thread: whether it has slept voluntarily since the last stop.
bool stops_has_slept(const struct stop_history *history, const struct thread_stats *stats,
		     const struct tracee *tracee);
