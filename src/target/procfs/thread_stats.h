// Reads a live thread's scheduling statistics and state from /proc, without stopping it and cheaply
// enough to poll at 1 kHz. It works on any thread that we could trace, and needs no perf event.
#pragma once

#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "target/procfs/proc.h"

enum thread_stats_file {
	FILE_SCHEDSTAT,
	FILE_THREAD_STAT,
	FILE_PROCESS_STAT,
	FILE_SYSCALL,
	THREAD_STATS_FILES,
};

struct thread_stats {
	pid_t pid, tid;
	int fds[THREAD_STATS_FILES]; // cached, up to a few hundred for all threads together
};

void thread_stats_init(struct thread_stats *stats, pid_t pid, pid_t tid);
void thread_stats_deinit(struct thread_stats *stats);

// The totals in schedstat. The scheduler updates them only at a tick or a context switch, so they
// are exact only while the thread is off the CPU.
struct activity {
	uint64_t running_ns;
	uint64_t queued_ns; // runnable, but waiting for a CPU
	uint64_t runs; // how many times it was scheduled in
};

// Whether the kernel has no schedstat, as with gVisor or without CONFIG_SCHED_INFO. Then
// `running_ns` advances in ticks, and `queued_ns` and `runs` stay 0.
bool lacks_schedstat(void);

// The unit of the times in /proc.
static inline uint64_t proc_tick_ns(void)
{
	return NS_PER_S / sysconf(_SC_CLK_TCK);
}

// In whole ticks.
struct mode_times {
	uint64_t user_ns, system_ns;
};

struct thread_status {
	char comm[COMM_SIZE];
	char state; // R while it runs or is queued
	int cpu; // where it last ran
	uint64_t faults; // 0 if the kernel does not count them
	pid_t parent; // of its process, by its number in /proc
	struct mode_times own;
	struct mode_times children; // that its process has waited for
};

// These return false once the thread is gone.
bool thread_activity(struct thread_stats *stats, struct activity *ret);
bool thread_read_stat(struct thread_stats *stats, struct thread_status *ret);
// The same, with the faults and times of all its process's threads.
bool process_read_stat(struct thread_stats *stats, struct thread_status *ret);

// The CPU time of all the threads that a process has had; 0 if it is gone.
uint64_t process_cpu_ns(pid_t pid);

// The thread's voluntary context switches, which include ptrace stops; 0 if it is gone. It is slow.
uint64_t thread_sleeps(const struct thread_stats *stats);

// The user pc and sp of a blocked thread. False if the thread is not blocked.
bool thread_blocked_at(struct thread_stats *stats, struct registers *ret);

// Whether to poll the thread in this round. With many threads, the longer one has been idle the
// less often it is polled, so that a round costs about the same however many there are.
static inline bool thread_poll_is_due(const struct thread_stats *stats, uint64_t idle_ns,
				      uint64_t round, size_t thread_count)
{
	return (round + stats->tid) % (1 + MIN(thread_count / 32, idle_ns / NS_PER_MS)) == 0;
}
