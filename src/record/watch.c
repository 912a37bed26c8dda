#include "record/watch.h"

#include <sys/stat.h>
#include <sys/xattr.h>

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

void watch_deinit(struct watch *watch)
{
	tracer_destroy(TAKE(watch->tracer));
	live_stack_deinit(&watch->stack);
}

// The kernel honours these only if the tracer could have had the same rights.
static void note_lost_privilege(struct watch *watch, pid_t pid, const char *comm)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/exe", proc_number(pid));
	struct stat st;
	if (!geteuid())
		return;
	// A process whose program we may not look at has just run one of that kind.
	bool is_hidden = stat(path, &st) < 0 && errno == EACCES;
	if (is_hidden)
		notes_add_file(&watch->recorder->notes,
			       "%s is setuid or unreadable, so under ptrace it runs without its "
			       "privilege and its memory is hidden; run sonde as root",
			       comm);
	else if (stat(path, &st) == 0 && ((st.st_mode & S_ISUID && st.st_uid != geteuid()) ||
					  (st.st_mode & S_ISGID && st.st_gid != getegid()) ||
					  getxattr(path, "security.capability", NULL, 0) > 0))
		notes_add_file(&watch->recorder->notes,
			       "%s is setuid, setgid or has capabilities, and loses that privilege "
			       "under ptrace; run sonde as root",
			       comm);
}

static void follow_exec(struct watch *watch, struct task_event event, pid_t former_tid)
{
	struct tasks *tasks = &watch->recorder->tasks;
	struct proc_status status = { .comm = "[unknown]" };
	proc_read_status(event.pid, &status);
	if (former_tid != event.pid)
		tasks_exit(tasks, (struct task_event){ event.time_ns, event.pid, former_tid });
	tasks_exec(tasks, event, status.comm);
	tasks_read_mappings(tasks, event);
	note_lost_privilege(watch, event.pid, status.comm);
}

void watch_follow(struct watch *watch, const struct stop *stop)
{
	struct tasks *tasks = &watch->recorder->tasks;
	struct task_event event = watch_event(watch, stop);
	if (stop->kind == STOP_BIRTH && stop->birth.parent) {
		const struct tracee *parent = stop->birth.parent;
		tasks_fork(tasks, (struct task_event){ event.time_ns, parent->pid, parent->tid },
			   event);
	} else if (stop->kind == STOP_EXEC) {
		follow_exec(watch, event, stop->former_tid);
	} else if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		tasks_exit(tasks, event);
		watch->engine.ended = !tracer_count(watch->tracer);
	}
}
