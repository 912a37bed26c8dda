#include "record/stacks/stops.h"

#define TIME_PER_STOPPED_TIME 20
// One slow stop, as when we lose the CPU during it, is made up for over about this many others. A
// single long pause would give one stack the weight of many.
#define SPREAD 16
// Stops come at the ticks of a timer, so a delay that ends between two carries over.
#define MOST_CARRIED_NS (2 * NS_PER_MS)
#define MOST_SAVED_NS (250 * NS_PER_MS)
// Only a frozen machine makes a stop longer than this, and waiting would not make up for that.
#define MOST_CHARGED_NS (25 * NS_PER_MS)

// A thread's clocks cannot tell less than this from no sleep at all.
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

bool stops_has_slept(const struct stop_history *history, const struct meter *meter,
		     const struct tracee *tracee)
{
	uint32_t stops = history->unmeasured + tracee->stop_count - history->counted;
	return meter_sleeps(meter) != history->sleeps + stops;
}

void stops_begin(struct stop_history *history, const struct activity *activity)
{
	history->asked_ns = now_ns();
	history->asleep_before_ns = time_asleep(activity); // this can only be too much
}

static void count_stops(struct stop_history *history, const struct tracee *tracee)
{
	history->unmeasured += tracee->stop_count - history->counted;
	history->counted = tracee->stop_count;
}

void stops_detach(struct stop_history *history, const struct tracee *tracee)
{
	count_stops(history, tracee);
	history->counted = 0;
}

// We know when we saw this stop, but it may have begun much earlier. If the thread has not slept of
// its own accord, all its time asleep since the last call is that of our stops.
static uint64_t time_stopped(struct stop_history *history, const struct meter *meter,
			     uint64_t asleep_ns, uint64_t seen_ns)
{
	uint64_t time_ns = now_ns(), expected_sleeps = history->sleeps += history->unmeasured;
	int64_t since_asked_ns = (int64_t)(time_ns - history->asked_ns);
	if (meter_is_coarse())
		return since_asked_ns;
	int64_t least_ns =
		MAX((int64_t)(asleep_ns - history->asleep_before_ns), (int64_t)(time_ns - seen_ns));
	int64_t most_ns = (int64_t)(asleep_ns - history->asleep_ns);
	if (most_ns - least_ns >= SHORTEST_SLEEP_NS) {
		history->sleeps = meter_sleeps(meter);
		if (history->sleeps != expected_sleeps || !history->asleep_ns)
			return least_ns;
	}
	return MAX(least_ns, history->unmeasured > 1 ? most_ns : MIN(most_ns, since_asked_ns));
}

static void charge(struct stop_history *history, uint64_t stopped_ns, uint64_t credit_ns)
{
	uint64_t start_ns = now_ns() - stopped_ns;
	stopped_ns = MIN(stopped_ns, MOST_CHARGED_NS);
	uint64_t usual_ns = MIN(stopped_ns, history->last_ns);
	history->last_ns = stopped_ns;
	history->excess_ns += stopped_ns - usual_ns;
	uint64_t part_ns = history->excess_ns / SPREAD;
	history->excess_ns -= part_ns;
	history->not_before_ns = MAX(history->not_before_ns, start_ns - MIN(credit_ns, start_ns)) +
				 TIME_PER_STOPPED_TIME * (usual_ns + part_ns);
}

uint64_t stops_end(struct stop_history *history, const struct meter *meter,
		   const struct activity *activity, const struct stop *stop)
{
	uint64_t asleep_ns = time_asleep(activity);
	count_stops(history, stop->tracee);
	uint64_t stopped_ns = time_stopped(history, meter, asleep_ns, stop->time_ns);
	// We could not use our share of the time for which the thread was queued, so that is saved.
	uint64_t queued_ns = activity->queued_ns - history->queued_ns;
	charge(history, stopped_ns, MOST_CARRIED_NS + MIN(queued_ns, MOST_SAVED_NS));
	history->queued_ns = activity->queued_ns;
	history->asleep_ns = asleep_ns;
	history->asked_ns = history->unmeasured = 0;
	return stopped_ns;
}

void stops_charge(struct stop_history *history, uint64_t stopped_ns)
{
	charge(history, stopped_ns, MOST_CARRIED_NS);
}
