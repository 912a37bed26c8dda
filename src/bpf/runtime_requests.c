#include "bpf/runtime_requests.h"

#include <bpf/bpf.h>

// A process can have an entry without a runtime: a fork may copy one that an exec has outdated.
static void update_request(struct tasks *tasks, const struct process *process)
{
	struct programs *programs = tasks->watcher;
	struct runtime_request request;
	bool is_needed = runtime_set_request(&process->runtimes, &request);
	if (!is_needed && !programs->control->has_runtimes)
		return;
	int fd = programs_map_fd(programs, "runtime_requests");
	programs->control->has_runtimes = true;
	if (!is_needed)
		bpf_map_delete_elem(fd, &process->pid);
	else if (bpf_map_update_elem(fd, &process->pid, &request, BPF_ANY) < 0)
		notes_add(
			tasks->binaries->notes,
			"some frames of Python and Go are unknown or missing, since so many of their "
			"processes run at once; record fewer with --cgroup or -p");
}

void runtime_requests_start(struct programs *programs, struct tasks *tasks)
{
	tasks->watch_runtimes = update_request;
	tasks->watcher = programs;
	map_for_each(slot, &tasks->processes)
		update_request(tasks, map_value(&tasks->processes, slot));
}

void runtime_requests_stop(const struct programs *programs, struct tasks *tasks)
{
	if (tasks->watcher == programs)
		tasks->watch_runtimes = NULL;
}
