#include "bpf/runtime_requests.h"

#include <bpf/bpf.h>

// If the map is full, the process's script frames are unknown.
static void update_request(void *watcher, const struct process *process)
{
	struct programs *programs = watcher;
	int fd = programs_map_fd(programs, "runtime_requests");
	struct runtime_request request;
	if (runtime_set_request(&process->runtimes, &request)) {
		bpf_map_update_elem(fd, &process->pid, &request, BPF_ANY);
		programs->control->has_runtimes = true;
	} else {
		bpf_map_delete_elem(fd, &process->pid);
	}
}

void runtime_requests_start(struct programs *programs, struct tasks *tasks)
{
	tasks->watch_runtimes = update_request;
	tasks->watcher = programs;
	map_for_each(slot, &tasks->processes)
		update_request(programs, map_value(&tasks->processes, slot));
}

void runtime_requests_stop(const struct programs *programs, struct tasks *tasks)
{
	if (tasks->watcher == programs)
		tasks->watch_runtimes = NULL;
}
