#include "engine/perf/roster.h"

#include <fts.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"

#define SWEEP_NS (5 * NS_PER_S)
// The kernel's id for a thread that has already given up its own.
#define REAPED (-1)

static void add_process(struct roster *roster, pid_t pid, uint64_t time_ns)
{
	AUTO(id_list_free) struct id_list tids = proc_threads(pid);
	vector_for_each(tid, &tids) {
		if (*tid != pid || proc_state(pid) != 'Z')
			tasks_announce(roster->tasks, (struct task_event){ time_ns, pid, *tid });
	}
}

static void add_thread(struct roster *roster, pid_t tid, uint64_t time_ns)
{
	struct proc_status status;
	if (tid > 0 && proc_read_status(tid, &status))
		tasks_announce(roster->tasks, (struct task_event){ time_ns, status.pid, tid });
}

static void add_cgroup(struct roster *roster, uint64_t time_ns)
{
	char *const roots[] = { (char *)roster->scope->cgroup, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		AUTO_BUFFER struct buffer list = { 0 };
		if (entry->fts_info != FTS_D ||
		    (file_read(&list, "%s/cgroup.threads", entry->fts_path) < 0 &&
		     file_read(&list, "%s/tasks", entry->fts_path) < 0))
			continue;
		buffer_text(&list);
		for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));)
			add_thread(roster, (pid_t)strtol(line, NULL, 10), time_ns);
	}
	if (walk)
		fts_close(walk);
}

void roster_add_existing(struct roster *roster, uint64_t time_ns)
{
	const struct scope *scope = roster->scope;
	if (scope->kind == SCOPE_CGROUP)
		return add_cgroup(roster, time_ns);
	if (scope->kind == SCOPE_THREADS) {
		vector_for_each(tid, &scope->ids)
			add_thread(roster, *tid, time_ns);
	} else {
		AUTO(id_list_free) struct id_list pids = scope_find_processes(scope);
		vector_for_each(pid, &pids) {
			if (!scope_omits(scope, *pid))
				add_process(roster, *pid, time_ns);
		}
	}
	// These will all be needed, and opening their files later would hold up the samples.
	map_for_each(slot, &roster->tasks->threads) {
		const struct thread *thread = map_value(&roster->tasks->threads, slot);
		tasks_thread(roster->tasks,
			     (struct task_event){ time_ns, thread->process->pid, thread->tid });
	}
}

static struct departed *slot_of(struct roster *roster, pid_t tid)
{
	return &roster->departed[(uint32_t)tid % ARRAY_LEN(roster->departed)];
}

static void put_ghost_away(struct roster *roster)
{
	if (roster->shown)
		TAKE(roster->shown)->id = roster->ghost.id;
}

static void depart(struct roster *roster, pid_t pid, pid_t tid, const char *comm,
		   const char *process_comm)
{
	put_ghost_away(roster);
	struct departed *departed = slot_of(roster, tid);
	*departed = (struct departed){ tid, pid };
	comm_copy(departed->comm, comm);
	comm_copy(departed->process_comm, process_comm);
}

void roster_exit(struct roster *roster, struct task_event event)
{
	struct thread **known = thread_map_get(&roster->tasks->threads, event.tid);
	if (known)
		depart(roster, event.pid, event.tid, (*known)->comm, (*known)->process->comm);
	else if (slot_of(roster, event.tid)->tid != event.tid)
		depart(roster, event.pid, event.tid, "[exiting]", "[exiting]");
	tasks_exit(roster->tasks, event);
}

struct thread *roster_thread(struct roster *roster, struct task_event event)
{
	struct departed *departed = slot_of(roster, event.tid);
	if (unlikely(event.tid == REAPED || event.pid == REAPED) && departed->tid != event.tid)
		depart(roster, 0, event.tid, "[exiting]", "[exiting]");
	if (likely(departed->tid != event.tid) ||
	    thread_map_get(&roster->tasks->threads, event.tid))
		return tasks_thread(roster->tasks, event);

	put_ghost_away(roster);
	roster->shown = departed;
	roster->ghost_process = (struct process){ .pid = departed->pid };
	roster->ghost = (struct thread){ .tid = MAX(departed->tid, 0),
					 .process = &roster->ghost_process,
					 .id = departed->id };
	memcpy(roster->ghost.comm, departed->comm, COMM_SIZE);
	memcpy(roster->ghost_process.comm, departed->process_comm, COMM_SIZE);
	return &roster->ghost;
}

// A thread that is gone may have records yet to be read, so it is ended only at the next sweep.
void roster_sweep(struct roster *roster, uint64_t time_ns)
{
	struct tasks *tasks = roster->tasks;
	if (time_ns - roster->swept_ns < SWEEP_NS)
		return;
	roster->swept_ns = time_ns;
	vector_for_each(tid, &roster->missing) {
		if (kill(*tid, 0) < 0 && errno == ESRCH)
			tasks_exit(tasks, (struct task_event){ time_ns, 0, *tid });
	}
	roster->missing.count = 0;
	map_for_each(slot, &tasks->threads) {
		pid_t tid = map_value(&tasks->threads, slot)->tid;
		if (kill(tid, 0) < 0 && errno == ESRCH)
			vector_push(&roster->missing, tid);
	}
	// Their ids may go to threads that come from outside the scope, unannounced.
	put_ghost_away(roster);
	memset(roster->departed, 0, sizeof(roster->departed));
}

void roster_deinit(struct roster *roster)
{
	id_list_free(&roster->missing);
}
