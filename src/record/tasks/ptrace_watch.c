#include "record/tasks/ptrace_watch.h"

#include <sys/stat.h>

#include "target/ptrace/conflict.h"

static struct error *attach_process(void *tracer, pid_t pid)
{
	return tracer_attach_process(tracer, pid);
}

static struct error *attach(struct tracer *tracer, const struct scope *scope)
{
	switch (scope->kind) {
	case SCOPE_COMMAND:
		return tracer_attach(tracer, scope->launch->pid, NULL);
	case SCOPE_PROCESSES:
		return scope_attach_processes(scope, attach_process, tracer);
	case SCOPE_THREADS:
		vector_for_each(tid, &scope->ids) {
			if (!tracer_find(tracer, *tid))
				TRY(tracer_attach(tracer, *tid, NULL));
		}
		return NULL;
	default:
		return error_create(ENOTSUP, "run as root, or name processes with -p",
				    "ptrace cannot cover a cgroup or the whole machine");
	}
}

struct error *watch_init(struct watch *watch, struct recorder *recorder, const struct scope *scope,
			 struct tracer_options options)
{
	options.launch = scope->launch;
	options.follows_children = !scope->no_inherit;
	watch->engine.holds_target = options.kill_on_exit;
	watch->engine.paces_target = true;
	watch->recorder = recorder;
	watch->scope = scope;
	watch->tracer = tracer_create(options);
	return attach(watch->tracer, scope);
}

void watch_note_short_calls(struct watch *watch, size_t count)
{
	if (count)
		notes_add(&watch->recorder->notes,
			  "when sonde detached, %zu %s blocked halfway through a transfer or an "
			  "io_uring wait; such a call returns short, as it does after a signal",
			  count, count == 1 ? "thread was" : "threads were");
}

void watch_detach_all(struct watch *watch)
{
	watch_note_short_calls(watch, tracer_detach_all(watch->tracer));
}

void watch_deinit(struct watch *watch)
{
	tracer_destroy(TAKE(watch->tracer));
	live_stack_deinit(&watch->stack);
}

// Under ptrace, setuid, setgid and file capabilities take effect only for a privileged tracer.
static void note_lost_privilege(struct watch *watch, pid_t pid, const char *comm)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/exe", proc_number(pid));
	struct stat st;
	if (!geteuid())
		return;
	// If /proc denies access to the program, it is setuid or unreadable.
	bool is_hidden = stat(path, &st) < 0 && errno == EACCES;
	if (is_hidden)
		notes_add_file(&watch->recorder->notes,
			       "%s is setuid or unreadable, so under ptrace it runs without its "
			       "privilege and its memory is hidden; run sonde as root",
			       comm);
	else if (conflict_with_privilege(pid, path))
		notes_add_file(&watch->recorder->notes,
			       "%s is setuid, setgid or has capabilities, and loses that privilege "
			       "under ptrace; run sonde as root",
			       comm);
}

void watch_note_conflict(struct watch *watch, struct task_time event, const char *reason)
{
	const struct launch *launch = watch->scope->launch;
	// Until its exec, a launched command has sonde's name.
	const char *name = launch && launch->pid == event.pid && launch_is_starting(launch) ?
				   base_name(launch->program) :
				   tasks_thread(&watch->recorder->tasks, event)->process->comm;
	notes_add_file(&watch->recorder->notes,
		       "detached from %s (pid %d) because %s; what it did from then on is missing",
		       name, event.pid, reason);
}

static void note_end(struct watch *watch, const struct stop *stop)
{
	const struct error *failure = tracer_failure(watch->tracer);
	AUTO_FREE char *text = failure ? error_text(failure) : NULL;
	if (failure)
		notes_add(&watch->recorder->notes, "the recording is incomplete: %s", text);
	if (stop->kind == STOP_DETACHED && stop->tracee->conflict)
		watch_note_conflict(watch, watch_event(watch, stop), stop->tracee->conflict);
}

static void follow_exec(struct watch *watch, const struct stop *stop)
{
	struct task_time event = watch_event(watch, stop);
	pid_t former_tid = stop->former_tid;
	struct tasks *tasks = &watch->recorder->tasks;
	struct proc_status status = { .comm = "[unknown]" };
	proc_read_status(event.pid, &status);
	if (former_tid != event.pid)
		tasks_exit(tasks, (struct task_time){ event.time_ns, event.pid, former_tid });
	tasks_exec(tasks, event, status.comm);
	tasks_read_mappings(tasks, event);
	// No program is hidden from its tracer, even if its mappings are.
	tasks_thread(tasks, event)->process->is_loading = false;
	if (stop->tracee->has_leak_check)
		notes_add_file(&watch->recorder->notes,
			       "%s has LeakSanitizer, so each of its system calls is stopped and "
			       "slowed until sonde detaches for the leak check",
			       status.comm);
	if (!stop->tracee->conflict)
		note_lost_privilege(watch, event.pid, status.comm);
}

void watch_follow(struct watch *watch, const struct stop *stop)
{
	struct tasks *tasks = &watch->recorder->tasks;
	struct task_time event = watch_event(watch, stop);
	if (stop->kind == STOP_BIRTH && stop->birth.parent) {
		const struct tracee *parent = stop->birth.parent;
		tasks_fork(tasks, (struct task_time){ event.time_ns, parent->pid, parent->tid },
			   event);
	} else if (stop->kind == STOP_EXEC) {
		follow_exec(watch, stop);
	} else if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		note_end(watch, stop);
		tasks_exit(tasks, event);
		watch->engine.ended = !tracer_count(watch->tracer);
	}
}
