#include "engine/ptrace/code_check.h"

#include "base/clock.h"

// Reading holds up the target's own changes to its memory, so beyond this it gets a tenth of the
// time.
#define CHEAP_NS (200 * NS_PER_US)
// Where the kernel counts no faults, as in gVisor, nothing tells when to read them.
#define UNPROMPTED_NS (50 * NS_PER_MS)

void code_check_deinit(struct code_check *check)
{
	checked_map_free(&check->processes);
}

void code_check_forget(struct code_check *check, pid_t pid)
{
	checked_map_remove(&check->processes, pid);
}

bool code_check_force(struct code_check *check, struct meter *meter, uint64_t time_ns)
{
	struct checked_process *process = checked_map_put(&check->processes, meter->pid);
	struct thread_status status;
	if (!meter_process_status(meter, &status) ||
	    (status.faults && status.faults == process->faults))
		return false;
	process->faults = status.faults;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (tasks_read_mappings(check->tasks,
				(struct task_event){ time_ns, meter->pid, meter->tid }))
		return true;
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	process->not_before_ns = cost_ns > CHEAP_NS ? time_ns + 10 * cost_ns : 0;
	if (!status.faults)
		process->not_before_ns = MAX(process->not_before_ns, time_ns + UNPROMPTED_NS);
	return false;
}

void code_check_refresh(struct code_check *check, struct meter *meter, uint64_t time_ns)
{
	if (time_ns >= checked_map_put(&check->processes, meter->pid)->not_before_ns)
		code_check_force(check, meter, time_ns);
}
