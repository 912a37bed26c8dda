// Puts a time limit on system calls that take none, such as waitpid(). While an alarm runs, a
// periodic signal makes any wait of its thread fail with EINTR. For one thread; start it zeroed.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct alarm {
	timer_t timer;
	bool has_timer, has_failed, is_running;
};

void alarm_deinit(struct alarm *alarm);

// Returns whether the alarm runs. These two make a system call only if that changes.
bool alarm_start(struct alarm *alarm, uint64_t period_ns);
void alarm_stop(struct alarm *alarm);
