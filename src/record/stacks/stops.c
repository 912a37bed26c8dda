#include "record/stacks/stops.h"

#define TIME_PER_STOPPED_TIME 20
// The delay for one slow stop, as when sonde is preempted during it, is spread over about this many
// stops. A single long pause would give one stack the weight of many.
#define SPREAD_OVER_STOPS 16
// Stops come at timer ticks, so the time from a delay's end to the next tick is credited, up to
// this.
#define MAX_CARRIED_NS (2 * NS_PER_MS)
#define MAX_SAVED_NS (250 * NS_PER_MS)
// Only a frozen machine makes a stop longer than this, and waiting would not make up for that.
#define MAX_CHARGED_NS (25 * NS_PER_MS)

#define RESUMING_NS (200 * NS_PER_US) // in a virtual machine

// A thread's clocks cannot distinguish a shorter sleep from none.
#define SHORTEST_SLEEP_NS (100 * (int64_t)NS_PER_US)

// A clock that runs while the thread is neither running nor queued.
static uint64_t time_asleep(const struct activity *activity)
{
	return now_ns() - activity->running_ns - activity->queued_ns;
}

bool stops_was_asleep(const struct stop_history *history, const struct activity *activity)
{
	return (int64_t)(time_asleep(activity) - history->asleep_ns) > SHORTEST_SLEEP_NS;
}

bool stops_has_slept(const struct stop_history *history, const struct thread_stats *stats,
		     const struct tracee *tracee)
{
	uint32_t stops = history->stops_unmeasured + tracee->stop_count - history->stops_counted;
	return thread_sleeps(stats) != history->sleeps + stops;
}

void stops_begin(struct stop_history *history, const struct activity *activity)
{
	history->asked_ns = now_ns();
	history->asleep_before_ns = time_asleep(activity); // an upper bound
}

static void count_stops(struct stop_history *history, const struct tracee *tracee)
{
	history->stops_unmeasured += tracee->stop_count - history->stops_counted;
	history->stops_counted = tracee->stop_count;
}

void stops_detach(struct stop_history *history, const struct tracee *tracee)
{
	count_stops(history, tracee);
	history->stops_counted = 0;
}

// A stop may have begun long before `seen_ns`, when sonde saw it. If the thread has not slept
// voluntarily, then all its time asleep since the last call was spent in sonde's stops.
static uint64_t time_stopped(struct stop_history *history, const struct thread_stats *stats,
			     uint64_t asleep_ns, uint64_t seen_ns)
{
	uint64_t time_ns = now_ns(), expected_sleeps = history->sleeps += history->stops_unmeasured;
	int64_t since_asked_ns = (int64_t)(time_ns - history->asked_ns);
	if (lacks_schedstat())
		return since_asked_ns;
	int64_t min_ns =
		MAX((int64_t)(asleep_ns - history->asleep_before_ns), (int64_t)(time_ns - seen_ns));
	int64_t max_ns = (int64_t)(asleep_ns - history->asleep_ns);
	if (max_ns - min_ns >= SHORTEST_SLEEP_NS) {
		history->sleeps = thread_sleeps(stats);
		if (history->sleeps != expected_sleeps || !history->asleep_ns)
			return min_ns;
	}
	return MAX(min_ns, history->stops_unmeasured > 1 ? max_ns : MIN(max_ns, since_asked_ns));
}

static void charge(struct stop_history *history, uint64_t stopped_ns, uint64_t credit_ns)
{
	uint64_t start_ns = now_ns() - stopped_ns;
	stopped_ns = MIN(stopped_ns, MAX_CHARGED_NS);
	uint64_t usual_ns = MIN(stopped_ns, history->last_ns);
	history->last_ns = stopped_ns;
	history->excess_ns += stopped_ns - usual_ns;
	uint64_t part_ns = history->excess_ns / SPREAD_OVER_STOPS;
	history->excess_ns -= part_ns;
	history->not_before_ns = MAX(history->not_before_ns, start_ns - MIN(credit_ns, start_ns)) +
				 TIME_PER_STOPPED_TIME * (usual_ns + part_ns);
}

uint64_t stops_end(struct stop_history *history, const struct thread_stats *stats,
		   const struct activity *activity, const struct stop *stop)
{
	uint64_t asleep_ns = time_asleep(activity);
	count_stops(history, stop->tracee);
	uint64_t stopped_ns = time_stopped(history, stats, asleep_ns, stop->time_ns);
	// No stop was possible while the thread was in the run queue, so that time is credited.
	uint64_t queued_ns = activity->queued_ns - history->queued_ns;
	charge(history, stopped_ns, MAX_CARRIED_NS + MIN(queued_ns, MAX_SAVED_NS));
	history->queued_ns = activity->queued_ns;
	history->asleep_ns = asleep_ns;
	history->asked_ns = history->stops_unmeasured = 0;
	return stopped_ns;
}

void stops_charge(struct stop_history *history, uint64_t stopped_ns)
{
	charge(history, stopped_ns, MAX_CARRIED_NS);
}

void stops_charge_resuming(struct stop_history *history)
{
	history->not_before_ns += TIME_PER_STOPPED_TIME * RESUMING_NS;
}
