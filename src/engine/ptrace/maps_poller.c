#include "engine/ptrace/maps_poller.h"

#include "base/clock.h"

// Reading the maps blocks the target's mmap calls, so a slower read gets only a tenth of the time.
#define CHEAP_NS (200 * NS_PER_US)
// The polling interval where the kernel counts no page faults, as in gVisor.
#define BLIND_INTERVAL_NS (50 * NS_PER_MS)

void maps_poller_deinit(struct maps_poller *poller)
{
	polled_map_free(&poller->processes);
}

void maps_poller_forget(struct maps_poller *poller, pid_t pid)
{
	polled_map_remove(&poller->processes, pid);
}

bool maps_poller_force(struct maps_poller *poller, struct thread_stats *stats, uint64_t time_ns)
{
	struct polled_process *process = polled_map_put(&poller->processes, stats->pid);
	struct thread_status status;
	if (!process_read_stat(stats, &status) ||
	    (status.faults && status.faults == process->faults))
		return false;
	process->faults = status.faults;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (tasks_read_mappings(poller->tasks,
				(struct task_time){ time_ns, stats->pid, stats->tid }))
		return true;
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	process->not_before_ns = cost_ns > CHEAP_NS ? time_ns + 10 * cost_ns : 0;
	if (!status.faults)
		process->not_before_ns = MAX(process->not_before_ns, time_ns + BLIND_INTERVAL_NS);
	return false;
}

void maps_poller_refresh(struct maps_poller *poller, struct thread_stats *stats, uint64_t time_ns)
{
	if (time_ns >= polled_map_put(&poller->processes, stats->pid)->not_before_ns)
		maps_poller_force(poller, stats, time_ns);
}
