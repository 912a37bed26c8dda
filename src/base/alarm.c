#include "base/alarm.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

// It is ignored by default, so an empty handler does not change what it does for other senders.
#define ALARM_SIGNAL SIGURG

static void do_nothing(int number UNUSED)
{
}

static bool create_timer(struct alarm *alarm)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, ALARM_SIGNAL);
	sigaction(ALARM_SIGNAL, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL };
	event._sigev_un._tid = gettid();
	return timer_create(CLOCK_MONOTONIC, &event, &alarm->timer) == 0;
}

static bool set_period(const struct alarm *alarm, uint64_t period_ns)
{
	struct itimerspec times = { timespec_of(period_ns), timespec_of(period_ns) };
	return timer_settime(alarm->timer, 0, &times, NULL) == 0;
}

void alarm_deinit(struct alarm *alarm)
{
	if (alarm->has_timer)
		timer_delete(alarm->timer);
}

bool alarm_start(struct alarm *alarm, uint64_t period_ns)
{
	if (alarm->is_running || alarm->has_failed)
		return alarm->is_running;
	alarm->has_timer = alarm->has_timer || create_timer(alarm);
	alarm->is_running = alarm->has_timer && set_period(alarm, period_ns);
	alarm->has_failed = !alarm->is_running;
	return alarm->is_running;
}

void alarm_stop(struct alarm *alarm)
{
	if (alarm->is_running)
		set_period(alarm, 0);
	alarm->is_running = false;
}
