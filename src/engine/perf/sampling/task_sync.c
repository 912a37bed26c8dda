#include "engine/perf/sampling/task_sync.h"

#include <fts.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"

#define SWEEP_NS (5 * NS_PER_S)
// The id that the kernel reports for a thread whose own id has been released.
#define REAPED (-1)

static void add_process(struct task_sync *sync, pid_t pid, uint64_t time_ns)
{
	AUTO(id_list_free) struct id_list tids = proc_threads(pid);
	vector_for_each(tid, &tids) {
		if (*tid != pid || proc_state(pid) != 'Z')
			tasks_add_existing(sync->tasks, (struct task_time){ time_ns, pid, *tid });
	}
}

static void add_thread(struct task_sync *sync, pid_t tid, uint64_t time_ns)
{
	struct proc_status status;
	if (tid > 0 && proc_read_status(tid, &status))
		tasks_add_existing(sync->tasks, (struct task_time){ time_ns, status.pid, tid });
}

static void add_cgroup(struct task_sync *sync, uint64_t time_ns)
{
	char *const roots[] = { (char *)sync->scope->cgroup, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		AUTO_BUFFER struct buffer list = { 0 };
		if (entry->fts_info != FTS_D ||
		    (file_read(&list, "%s/cgroup.threads", entry->fts_path) < 0 &&
		     file_read(&list, "%s/tasks", entry->fts_path) < 0))
			continue;
		for (char *rest = buffer_text(&list), *line; (line = strsep(&rest, "\n"));)
			add_thread(sync, (pid_t)strtol(line, NULL, 10), time_ns);
	}
	if (walk)
		fts_close(walk);
}

void task_sync_add_existing(struct task_sync *sync, uint64_t time_ns)
{
	const struct scope *scope = sync->scope;
	if (scope->kind == SCOPE_CGROUP) {
		add_cgroup(sync, time_ns);
	} else if (scope->kind == SCOPE_THREADS) {
		vector_for_each(tid, &scope->ids)
			add_thread(sync, *tid, time_ns);
	} else {
		AUTO(id_list_free) struct id_list pids = scope_find_processes(scope);
		vector_for_each(pid, &pids) {
			if (!scope_omits(scope, *pid))
				add_process(sync, *pid, time_ns);
		}
	}
	// Read all mappings now, since opening their files later would hold up the samples, and a
	// runtime must be known before its first one.
	map_for_each(slot, &sync->tasks->threads) {
		const struct thread *thread = map_value(&sync->tasks->threads, slot);
		tasks_thread(sync->tasks,
			     (struct task_time){ time_ns, thread->process->pid, thread->tid });
	}
}

static struct exited_thread *slot_of(struct task_sync *sync, pid_t tid)
{
	return &sync->exited[(uint32_t)tid % ARRAY_LEN(sync->exited)];
}

static void save_placeholder(struct task_sync *sync)
{
	if (sync->current)
		TAKE(sync->current)->id = sync->placeholder.id;
}

static void add_exited(struct task_sync *sync, pid_t pid, pid_t tid, const char *comm,
		       const char *process_comm)
{
	save_placeholder(sync);
	struct exited_thread *exited = slot_of(sync, tid);
	*exited = (struct exited_thread){ tid, pid };
	comm_copy(exited->comm, comm);
	comm_copy(exited->process_comm, process_comm);
}

void task_sync_exit(struct task_sync *sync, struct task_time event)
{
	struct thread **known = thread_map_get(&sync->tasks->threads, event.tid);
	if (known)
		add_exited(sync, event.pid, event.tid, (*known)->comm, (*known)->process->comm);
	else if (slot_of(sync, event.tid)->tid != event.tid)
		add_exited(sync, event.pid, event.tid, "[exiting]", "[exiting]");
	tasks_exit(sync->tasks, event);
}

struct thread *task_sync_thread(struct task_sync *sync, struct task_time event)
{
	struct exited_thread *exited = slot_of(sync, event.tid);
	if (unlikely(event.tid == REAPED || event.pid == REAPED) && exited->tid != event.tid)
		add_exited(sync, 0, event.tid, "[exiting]", "[exiting]");
	if (likely(exited->tid != event.tid) || thread_map_get(&sync->tasks->threads, event.tid))
		return tasks_thread(sync->tasks, event);

	save_placeholder(sync);
	sync->current = exited;
	sync->placeholder_process = (struct process){ .pid = exited->pid };
	sync->placeholder = (struct thread){ .tid = MAX(exited->tid, 0),
					     .process = &sync->placeholder_process,
					     .id = exited->id };
	memcpy(sync->placeholder.comm, exited->comm, COMM_SIZE);
	memcpy(sync->placeholder_process.comm, exited->process_comm, COMM_SIZE);
	return &sync->placeholder;
}

// A thread that is gone may have records yet to be read, so it is ended only at the next sweep.
void task_sync_sweep(struct task_sync *sync, uint64_t time_ns)
{
	struct tasks *tasks = sync->tasks;
	if (time_ns - sync->swept_ns < SWEEP_NS)
		return;
	sync->swept_ns = time_ns;
	vector_for_each(tid, &sync->missing) {
		if (kill(*tid, 0) < 0 && errno == ESRCH)
			tasks_exit(tasks, (struct task_time){ time_ns, 0, *tid });
	}
	sync->missing.count = 0;
	map_for_each(slot, &tasks->threads) {
		pid_t tid = map_value(&tasks->threads, slot)->tid;
		if (kill(tid, 0) < 0 && errno == ESRCH)
			vector_push(&sync->missing, tid);
	}
	// The ids of exited threads may be reused by threads that enter the scope without a record.
	save_placeholder(sync);
	memset(sync->exited, 0, sizeof(sync->exited));
}

void task_sync_deinit(struct task_sync *sync)
{
	id_list_free(&sync->missing);
}
