// Tells what a live thread is doing without stopping it, cheaply enough to ask a thousand times a
// second. It works on any thread that we could trace, and needs no perf event.
#pragma once

#include "arch/arch.h"
#include "base/clock.h"
#include "target/proc.h"

enum meter_file {
	METER_SCHEDULE,
	METER_STATUS,
	METER_PROCESS_STATUS,
	METER_SYSCALL,
	METER_FILES,
};

struct meter {
	pid_t pid, tid;
	int fds[METER_FILES]; // kept open, until all meters together have a few hundred
};

void meter_init(struct meter *meter, pid_t pid, pid_t tid);
void meter_deinit(struct meter *meter);

// The scheduler's totals. It brings them up to date at a tick or a switch, so they are exact only
// while the thread is off the CPU.
struct activity {
	uint64_t running_ns;
	uint64_t queued_ns; // ready, but without a CPU
	uint64_t runs; // how often it got one
};

struct thread_status {
	char comm[COMM_SIZE];
	char state; // R while it runs or is queued
	int cpu; // where it last ran
	uint64_t faults;
};

// These return false once the thread is gone.
bool meter_activity(struct meter *meter, struct activity *ret);
bool meter_status(struct meter *meter, struct thread_status *ret);
// The page faults of all its process's threads.
bool meter_process_faults(struct meter *meter, uint64_t *ret);

// How often it has given up the CPU, for a wait or a stop; 0 if it is gone. This one is slow.
uint64_t meter_sleeps(const struct meter *meter);

// The pc and sp at which it waits. False if it does not.
bool meter_wait_point(struct meter *meter, struct registers *ret);

// Among many threads, the longer one has been idle the less often it is looked at, so that a round
// costs about the same however many there are.
static inline bool meter_is_due(const struct meter *meter, uint64_t idle_ns, uint64_t round,
				size_t thread_count)
{
	return (round + meter->tid) % (1 + MIN(thread_count / 32, idle_ns / NS_PER_MS)) == 0;
}
