#include "engine/exact/halt.h"

#include "base/clock.h"
#include "target/conflict.h"

// For a thread that is outside, such as the parent of a vfork, to answer an interrupt.
#define ANSWER_PATIENCE_NS (100 * NS_PER_MS)

// Only a thread that is held can unmap the cache of its address space.
static bool is_needed_to_tidy(struct follower *follower, const struct task *task)
{
	if (!follower->removes_caches || task->is_held || task->is_dying ||
	    !follower_has_cache(follower, task))
		return false;
	for_each_task(other, follower) {
		if (other->space == task->space && other->is_held)
			return false;
	}
	return !proc_thread_has_ended(task->tracee->tid);
}

static bool is_awaited(struct follower *follower, const struct task *task)
{
	return task->is_inside || is_needed_to_tidy(follower, task);
}

static bool has_halted(struct follower *follower, bool is_patient)
{
	for_each_task(task, follower) {
		if (task->is_in_trap || (is_patient && !task->is_held && !task->is_dying) ||
		    is_awaited(follower, task))
			return false;
	}
	return true;
}

static void resume(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task->tracee->conflict || (task->request && task->is_held))
			continue;
		if (!task->is_held) {
			if (!task->is_dying)
				tracee_interrupt(task->tracee);
			continue;
		}
		task->is_held = false;
		follower_dispatch(follower, task);
		if (!task->is_held)
			tracee_resume(task->tracee);
	}
}

static void handle_one_or_doze(struct follower *follower)
{
	if (!follower_handle_next(follower, NULL))
		nanosleep(&(struct timespec){ .tv_nsec = 100 * NS_PER_US }, NULL);
}

// Marks the threads that are awaited, and in a wait that no interrupt ends.
static bool find_stuck(struct follower *follower)
{
	bool found = false;
	for_each_task(task, follower) {
		task->is_stuck = is_awaited(follower, task) && proc_state(task->tracee->tid) == 'D';
		found |= task->is_stuck;
	}
	return found;
}

// False if some thread is stuck.
static bool try_to_halt(struct follower *follower)
{
	for (uint64_t start_ns = now_ns(), asked_ns = 0;; handle_one_or_doze(follower)) {
		bool is_patient = now_ns() - start_ns < ANSWER_PATIENCE_NS;
		if (has_halted(follower, is_patient))
			return true;
		if (now_ns() - asked_ns <= 2 * NS_PER_MS)
			continue;
		if (!is_patient && find_stuck(follower))
			return false;
		// Any other stop uses an interrupt up.
		for_each_task(task, follower) {
			if (!task->is_held &&
			    !(task->is_inside && follower->executor->stops_often &&
			      proc_state(task->tracee->tid) == 'R'))
				tracee_interrupt(task->tracee);
		}
		asked_ns = now_ns();
	}
}

static bool has_stuck(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task->is_stuck && is_awaited(follower, task))
			return true;
	}
	return false;
}

// Afterwards no thread is inside the executor, and nearly all are held. One that is stuck may be
// waiting for another, such as a FUSE server, so the rest go on until it is out.
static void halt(struct follower *follower)
{
	follower->is_halting = true;
	while (!try_to_halt(follower)) {
		follower->is_halting = false;
		resume(follower);
		while (has_stuck(follower))
			handle_one_or_doze(follower);
		follower->is_halting = true;
	}
	while (follower_handle_next(follower, NULL))
		continue;
	for_each_task(task, follower)
		task->is_stuck = false;
	follower->is_halting = false;
}

// Those that can tidy up go last.
static void halt_and_release_all(struct follower *follower)
{
	follower->removes_caches = true;
	halt(follower);
	follower->removes_caches = false;
	for_each_task(task, follower) {
		if (!task->is_held)
			follower_release(follower, task, false);
	}
	for_each_task(task, follower)
		follower_release(follower, task, true);
	follower->needs_restart = false;
}

// With all threads held. They stay so until the call has returned.
static void make_native_call(struct follower *follower, struct task *task)
{
	pid_t tid = task->tracee->tid;
	if (!task_is_followed(task))
		return;
	follower_remove_cache(follower, task);
	task->is_in_native_call = true;
	task->is_held = false;
	tracee_resume(task->tracee);
	follower->is_halting = true;
	for (struct tracee *tracee; (tracee = tracer_find(follower->watch.tracer, tid)) &&
				    task_of(tracee)->is_in_native_call &&
				    !task_of(tracee)->is_dying;)
		handle_one_or_doze(follower);
	follower->is_halting = false;
}

// With all threads held. `caller` is at the entry of its call.
static void yield(struct follower *follower, struct task *caller)
{
	struct conflict conflict =
		conflict_at_call(caller->tracee->tid, caller->call_number, caller->call_args);
	struct tracee *named =
		conflict.reason ? tracer_find(follower->watch.tracer, conflict.tid) : NULL;
	if (!named)
		return;
	for_each_task(task, follower) {
		if (task->tracee == named ||
		    (conflict.is_whole_process && task->tracee->pid == named->pid))
			follower_release(follower, task, task->is_held);
	}
	feed_gap(follower->feed, named, false, conflict.reason);
	tracee_yield(caller->tracee);
}

static struct task *find_request(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task->request && task->is_held)
			return task;
	}
	return NULL;
}

// Each step may end tasks, so none is remembered from one to the next.
void halt_and_grant_requests(struct follower *follower)
{
	halt(follower);
	follower->has_requests = false;
	for (struct task *task; (task = find_request(follower));) {
		enum request request = task->request;
		task->request = REQUEST_NONE;
		(request == REQUEST_YIELD ? yield : make_native_call)(follower, task);
	}
	resume(follower);
}

void halt_and_switch(struct follower *follower, bool on)
{
	if (follower->is_on == on)
		return;
	halt_and_release_all(follower);
	follower->is_on = on;
	resume(follower);
}

void halt_and_flush(struct follower *follower, bool drops)
{
	halt(follower);
	for_each_task(task, follower) {
		if (!task_is_followed(task))
			continue;
		executor_flush(follower->executor, task);
		feed_flush(&task->stream, drops);
	}
	resume(follower);
}

void halt_and_restart(struct follower *follower)
{
	halt_and_release_all(follower);
	resume(follower);
}
