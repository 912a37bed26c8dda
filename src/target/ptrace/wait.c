// Waits for the tracees, and classifies their stops.
#include <sys/wait.h>

#include "target/ptrace/traced.h"

// A parent that is killed while it forks never reports the child.
#define ORPHAN_TIMEOUT_NS (200 * NS_PER_MS)
#define MAX_PARENT_THREADS 64

struct tracer *tracer_create(struct tracer_options options)
{
	if (options.launch)
		options.launch->reaped_elsewhere = true;
	return xmemdup(&(struct tracer){ .options = options }, sizeof(struct tracer));
}

static void free_removed(struct tracer *tracer)
{
	vector_for_each(t, &tracer->to_free)
		free(*t);
	tracer->to_free.count = 0;
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	tracer_detach_all(tracer);
	idle_poll_deinit(&tracer->idle_poller);
	map_for_each(slot, &tracer->all)
		free(map_value(&tracer->all, slot));
	free_removed(tracer);
	if (tracer->options.launch)
		tracer->options.launch->reaped_elsewhere = false;
	traced_map_free(&tracer->all);
	vector_free(&tracer->waiting);
	vector_free(&tracer->events);
	vector_free(&tracer->to_resume);
	vector_free(&tracer->to_free);
	id_list_free(&tracer->to_rescan);
	error_destroy(tracer->failure);
	string_set_free(&tracer->reasons);
	free(tracer);
}

const struct error *tracer_failure(const struct tracer *tracer)
{
	return tracer->failure;
}

struct tracee *tracer_find(const struct tracer *tracer, pid_t tid)
{
	struct traced **slot = traced_map_get(&tracer->all, tid);
	return slot ? &(*slot)->tracee : NULL;
}

size_t tracer_count(const struct tracer *tracer)
{
	return map_count(&tracer->all);
}

struct tracee *tracer_each(const struct tracer *tracer, size_t *cursor)
{
	while (*cursor < kh_end(&tracer->all.table)) {
		size_t slot = (*cursor)++;
		if (kh_exist(&tracer->all.table, slot) &&
		    !map_value(&tracer->all, slot)->is_unannounced)
			return &map_value(&tracer->all, slot)->tracee;
	}
	return NULL;
}

struct traced *traced_add(struct tracer *tracer, pid_t pid, pid_t tid)
{
	struct traced *t = xmalloc(sizeof(*t));
	*t = (struct traced){
		.tracee = { .pid = pid, .tid = tid, .resume_mode = tracer->options.resume_mode },
		.tracer = tracer,
		.retry = { .pid = pid, .tid = tid },
	};
	return *traced_map_put(&tracer->all, tid) = t;
}

void traced_report(struct traced *t, struct stop stop)
{
	bool is_last = stop.kind == STOP_DEATH || stop.kind == STOP_DETACHED;
	if (t->is_unannounced || (t->is_detaching && !is_last))
		return;
	stop.tracee = &t->tracee;
	stop.time_ns = t->tracer->now_ns;
	vector_push(&t->tracer->events, stop);
}

void traced_remove(struct traced *t, struct stop stop)
{
	struct tracer *tracer = t->tracer;
	t->tracee.is_stopped = t->awaits_detaches = false;
	traced_report(t, stop);
	tracer->early_children -= t->early_since_ns != 0;
	traced_map_remove(&tracer->all, t->tracee.tid);
	vector_push(&tracer->to_free, t);
}

static void note_stop(struct traced *t, int status)
{
	t->tracee.is_stopped = true;
	t->tracee.stop_count++;
	t->in_group_stop = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
	t->is_held = t->at_call_entry = t->at_call_exit = false;
	t->at_event = status >> 16 >= PTRACE_EVENT_FORK && status >> 16 <= PTRACE_EVENT_EXEC;
	t->signal = 0;
	t->state_size = 0;
}

static bool is_thread_of(pid_t pid, pid_t tid)
{
	return tgkill(pid, tid, 0) == 0 || errno == EPERM;
}

static struct traced *add_early_child(struct tracer *tracer, pid_t tid, int status)
{
	struct traced *t = traced_add(tracer, tid, tid);
	t->is_unannounced = true;
	t->early_since_ns = now_ns();
	tracer->early_children++;
	note_stop(t, status);
	return t;
}

static void announce_child(struct traced *child, struct traced *parent, bool is_vfork)
{
	struct tracer *tracer = child->tracer;
	child->early_since_ns = 0;
	tracer->early_children--;
	if (parent && is_thread_of(parent->tracee.pid, child->tracee.tid))
		child->tracee.pid = child->retry.pid = parent->tracee.pid;
	if (parent) {
		child->parent_pid = child->tracee.pid == child->tracee.tid ? parent->tracee.pid : 0;
		child->tracee.resume_mode = parent->tracee.resume_mode;
		child->is_detaching |= parent->is_detaching;
		child->tracee.conflict = parent->tracee.conflict;
		conflict_on_birth(child, parent);
	}
	child->is_unannounced = child->is_detaching;
	traced_report(child, (struct stop){ STOP_BIRTH, .birth = { parent ? &parent->tracee : NULL,
								   is_vfork } });
	vector_push(&tracer->to_resume, child);
}

static pid_t event_message(const struct traced *t)
{
	unsigned long message = 0;
	traced_request(t, PTRACE_GETEVENTMSG, 0, (uintptr_t)&message);
	return (pid_t)message;
}

// A new task stops before its first instruction, so the wait for it is short.
static void at_clone(struct traced *parent, bool is_vfork)
{
	struct tracer *tracer = parent->tracer;
	pid_t tid = event_message(parent);
	struct traced *child = traced_of(tracer_find(tracer, tid));
	int status;
	if (tid && !child && TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) == tid &&
	    WIFSTOPPED(status))
		child = add_early_child(tracer, tid, status);
	if (child && child->early_since_ns)
		announce_child(child, parent, is_vfork);
}

static bool announce_orphan(struct tracer *tracer)
{
	map_for_each(slot, &tracer->all) {
		struct traced *t = map_value(&tracer->all, slot);
		if (t->early_since_ns && tracer->now_ns - t->early_since_ns >= ORPHAN_TIMEOUT_NS) {
			announce_child(t, NULL, false);
			return true;
		}
	}
	return false;
}

// A thread that calls exec takes over the leader's id, and the old leader's end is not reported.
static struct traced *at_exec(struct tracer *tracer, pid_t pid, int status)
{
	pid_t former_tid = event_message(&(struct traced){ .tracee.tid = pid, .tracer = tracer });
	struct traced *t = traced_of(tracer_find(tracer, former_tid));
	struct traced *leader = traced_of(tracer_find(tracer, pid));
	if (!t)
		return leader;
	if (t != leader) {
		if (leader)
			traced_remove(leader, (struct stop){ STOP_DEATH, .is_replaced = true });
		traced_map_remove(&tracer->all, former_tid);
		t->tracee.tid = t->retry.tid = pid;
		*traced_map_put(&tracer->all, pid) = t;
	}
	note_stop(t, status);
	if (tracer_checks_calls(tracer))
		conflict_on_exec(t);
	traced_report(t, (struct stop){ STOP_EXEC, .former_tid = former_tid });
	return t;
}

// Returns whether it is known to be ignored.
static bool at_asynchronous_signal(struct traced *t, int number)
{
	struct signal_masks masks = traced_signals(t);
	bool is_ignored = masks.are_known && masks.ignored & SIGNAL_BIT(number);
	if (is_ignored)
		t->tracer->ignored_signal_ns = t->tracer->now_ns;
	if (masks.are_known)
		call_at_interruption(t, !is_ignored);
	else
		call_at_unknown_signal(t);
	return is_ignored;
}

static void at_signal(struct traced *t, int number)
{
	struct stop stop = { STOP_SIGNAL, .signal.info.si_signo = number };
	traced_request(t, PTRACE_GETSIGINFO, 0, (uintptr_t)&stop.signal.info);
	t->signal = number;
	if (tracer_checks_calls(t->tracer) && signal_is_crash(&stop.signal.info))
		conflict_on_crash(t);
	if (!signal_is_fault(&stop.signal.info))
		stop.signal.is_ignored = at_asynchronous_signal(t, number);
	else if (t->phase != CALL_NONE)
		call_at_interruption(t, true);
	traced_report(t, stop);
}

// Whether this interrupt's stop precedes a breakpoint's SIGTRAP, whose stop will answer instead.
static bool precedes_breakpoint(const struct traced *t, int event)
{
	return event == PTRACE_EVENT_STOP && !t->in_group_stop &&
	       t->tracee.resume_mode == RESUME_BREAKPOINTS &&
	       traced_has_pending(t, signal_is_breakpoint);
}

static void at_stop(struct traced *t, int status)
{
	int event = status >> 16;
	// Nothing in a syscall stop's status tells an exit from an entry.
	bool was_inside_call = t->at_call_entry || t->at_event;
	note_stop(t, status);
	t->at_call_entry = event == PTRACE_EVENT_SECCOMP ||
			   (WSTOPSIG(status) == SYSCALL_STOP && !was_inside_call);
	vector_push(&t->tracer->to_resume, t);
	call_end_probe(t);
	if (precedes_breakpoint(t, event))
		return;
	if (event == PTRACE_EVENT_STOP)
		call_at_interruption(t, t->in_group_stop);
	else if (t->at_call_entry)
		call_at_entry(t, event == PTRACE_EVENT_SECCOMP);
	else if (WSTOPSIG(status) == SYSCALL_STOP)
		call_at_exit(t);
	else if (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK ||
		 event == PTRACE_EVENT_VFORK)
		at_clone(t, event == PTRACE_EVENT_VFORK);
	else if (event == PTRACE_EVENT_EXIT)
		traced_report(t, (struct stop){ STOP_DYING });
	else if (!event)
		at_signal(t, WSTOPSIG(status));

	// Any stop clears a pending PTRACE_INTERRUPT.
	const struct tracer *tracer = t->tracer;
	if ((t->interrupt_wanted || t->tracee.resume_mode == RESUME_BREAKPOINTS) &&
	    !(tracer->events.count && vector_last(&tracer->events)->tracee == &t->tracee))
		traced_report(t, (struct stop){ STOP_INTERRUPT });
	t->interrupt_wanted = false;
	t->suspect_stops -= t->suspect_stops > 0;
}

// Reaping a process sends its parent a SIGCHLD, which wakes one of the parent's threads. Another
// thread, just resumed, may dequeue the signal, and the first would then get EINTR with no stop at
// which to retry. So all of them are interrupted.
static void interrupt_parent(struct tracer *tracer, const struct traced *child)
{
	struct traced *threads[MAX_PARENT_THREADS];
	size_t count = 0;
	if (!child->parent_pid)
		return;
	map_for_each(slot, &tracer->all) {
		struct traced *t = map_value(&tracer->all, slot);
		if (t->tracee.pid == child->parent_pid && t->tracee.resume_mode == RESUME_CONT &&
		    count < ARRAY_LEN(threads))
			threads[count++] = t;
	}
	for (size_t i = 0; count > 1 && i < count; i++)
		traced_force_stop(threads[i]);
}

// As waitpid(). The parent is interrupted before the reaping, since a woken thread may preempt us.
static pid_t wait_for_any(struct tracer *tracer, int flags, int *ret_status)
{
	const struct tracer_options *options = &tracer->options;
	bool guards_sigchld = options->resume_mode == RESUME_CONT && tracer_count(tracer) > 2;
	if (!guards_sigchld && !options->before_reaping)
		return waitpid(-1, ret_status, __WALL | flags);
	siginfo_t info = { 0 };
	if (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL | flags) < 0)
		return -1;
	if (!info.si_pid)
		return 0;
	struct tracee *ended = waitid_found_stop(&info) ? NULL : tracer_find(tracer, info.si_pid);
	if (ended && options->before_reaping && !traced_of(ended)->is_unannounced)
		options->before_reaping(options->context, ended);
	if (ended && guards_sigchld)
		interrupt_parent(tracer, traced_of(ended));
	pid_t tid = waitpid(info.si_pid, ret_status, __WALL | WNOHANG);
	return MAX(tid, 0);
}

static void collect(struct tracer *tracer, int flags)
{
	struct wait_result result;
	tracer->waiting.count = tracer->waiting_taken = 0;
	for (; (result.tid = wait_for_any(tracer, flags, &result.status)) > 0; flags = WNOHANG) {
		if (WIFSTOPPED(result.status) && result.status >> 16 != PTRACE_EVENT_EXEC &&
		    !tracer_find(tracer, result.tid)) {
			add_early_child(tracer, result.tid, result.status);
			continue;
		}
		vector_push(&tracer->waiting, result);
		if (tracer_count(tracer) <= 2)
			return;
	}
	// A leader disappears with no report if a thread that we do not trace calls exec.
	if (result.tid < 0 && errno == ECHILD && !tracer->waiting.count) {
		tracer->now_ns = now_ns();
		map_for_each(slot, &tracer->all)
			traced_remove(map_value(&tracer->all, slot),
				      (struct stop){ STOP_DETACHED });
	}
}

void tracer_arm_timer(struct tracer *tracer, uint64_t time_ns)
{
	if (time_ns)
		tracer->timer_due_ns = MIN(tracer->timer_due_ns ?: UINT64_MAX, time_ns);
}

// The work that is triggered by time, and not by a stop.
static void run_timers(struct tracer *tracer)
{
	tracer->timer_due_ns = 0;
	if (tracer->failure && tracer->options.detaches_on_conflict)
		tracer_begin_detach(tracer);
	attach_late_threads(tracer);
	map_for_each(slot, &tracer->all) {
		struct traced *t = map_value(&tracer->all, slot);
		if (t->phase < CALL_REWOUND || !t->retry.deadline_ns)
			continue;
		if (t->retry.deadline_ns <= tracer->now_ns)
			traced_force_stop(t);
		else
			tracer_arm_timer(tracer, t->retry.deadline_ns);
	}
}

// Handles one stop or death. Returns false if there was none. `flags` is WNOHANG or 0.
static bool reap(struct tracer *tracer, int flags)
{
	if (tracer->waiting_taken == tracer->waiting.count) {
		if (conflict_release_held(tracer))
			return true;
		collect(tracer, flags);
	}
	tracer->now_ns = now_ns();
	if (tracer->timer_due_ns && tracer->now_ns >= tracer->timer_due_ns)
		run_timers(tracer);
	if (!tracer->waiting.count)
		return tracer->events.count || (tracer->early_children && announce_orphan(tracer));

	struct launch *launch = tracer->options.launch;
	pid_t tid = tracer->waiting.items[tracer->waiting_taken].tid;
	int status = tracer->waiting.items[tracer->waiting_taken++].status;
	struct traced *t = status >> 16 == PTRACE_EVENT_EXEC ? at_exec(tracer, tid, status) :
							       traced_of(tracer_find(tracer, tid));
	if (t && WIFSTOPPED(status))
		at_stop(t, status);
	else if (t)
		traced_remove(t, (struct stop){ STOP_DEATH, .status = status });
	if (launch && tid == launch->pid && !WIFSTOPPED(status))
		launch_set_ended(launch, status);
	return true;
}

static const struct stop *next_stop(struct tracer *tracer, int flags)
{
	for (;;) {
		if (tracer->events_taken < tracer->events.count) {
			// The caller may cause more events, which would move this one.
			tracer->current = tracer->events.items[tracer->events_taken++];
			return &tracer->current;
		}
		tracer->events.count = tracer->events_taken = 0;
		while (tracer->to_resume.count && !tracer->events.count) {
			struct traced *t = tracer->to_resume.items[--tracer->to_resume.count];
			if (!t->is_held)
				tracee_resume(&t->tracee);
		}
		if (tracer->events.count)
			continue;
		free_removed(tracer);
		if (!reap(tracer, flags))
			return NULL;
	}
}

const struct stop *tracer_next(struct tracer *tracer)
{
	return next_stop(tracer, WNOHANG);
}

const struct stop *tracer_wait(struct tracer *tracer)
{
	return next_stop(tracer, 0);
}
