#include "engine/exact/tracer/halt.h"

#include "base/clock.h"
#include "target/ptrace/conflict.h"

// How long to wait for an outside thread, such as the parent of a vfork, to answer an interrupt.
#define INTERRUPT_TIMEOUT_NS (100 * NS_PER_MS)

// Only a thread that is held can unmap the cache of its address space.
static bool is_needed_to_unmap(struct dispatcher *dispatcher, const struct task *task)
{
	if (!dispatcher->removes_caches || task->is_held || task->is_dying ||
	    !dispatcher_has_cache(dispatcher, task))
		return false;
	for_each_task(other, dispatcher) {
		if (other->space == task->space && other->is_held)
			return false;
	}
	return !proc_thread_has_ended(task->tracee->tid);
}

static bool is_awaited(struct dispatcher *dispatcher, const struct task *task)
{
	return task->is_inside || is_needed_to_unmap(dispatcher, task);
}

static bool has_halted(struct dispatcher *dispatcher, bool awaits_all)
{
	for_each_task(task, dispatcher) {
		if (task->is_in_trap || (awaits_all && !task->is_held && !task->is_dying) ||
		    is_awaited(dispatcher, task))
			return false;
	}
	return true;
}

static void resume(struct dispatcher *dispatcher)
{
	for_each_task(task, dispatcher) {
		if (task->tracee->conflict || (task->request && task->is_held))
			continue;
		if (!task->is_held) {
			if (!task->is_dying)
				tracee_interrupt(task->tracee);
			continue;
		}
		task->is_held = false;
		dispatcher_dispatch(dispatcher, task);
		if (!task->is_held)
			tracee_resume(task->tracee);
	}
}

static void handle_one_or_sleep(struct dispatcher *dispatcher)
{
	if (!dispatcher_handle_next(dispatcher, NULL))
		nanosleep(&(struct timespec){ .tv_nsec = 100 * NS_PER_US }, NULL);
}

// Marks the awaited threads that are in an uninterruptible wait, and returns whether there are any.
static bool find_stuck(struct dispatcher *dispatcher)
{
	bool found = false;
	for_each_task(task, dispatcher) {
		task->is_stuck =
			is_awaited(dispatcher, task) && proc_state(task->tracee->tid) == 'D';
		found |= task->is_stuck;
	}
	return found;
}

// False if some thread is stuck.
static bool try_to_halt(struct dispatcher *dispatcher)
{
	for (uint64_t start_ns = now_ns(), interrupted_ns = 0;; handle_one_or_sleep(dispatcher)) {
		bool awaits_all = now_ns() - start_ns < INTERRUPT_TIMEOUT_NS;
		if (has_halted(dispatcher, awaits_all))
			return true;
		if (now_ns() - interrupted_ns <= 2 * NS_PER_MS)
			continue;
		if (!awaits_all && find_stuck(dispatcher))
			return false;
		// Interrupt again, since any other stop consumes a pending interrupt.
		for_each_task(task, dispatcher) {
			if (!task->is_held &&
			    !(task->is_inside && dispatcher->executor->is_stepper &&
			      proc_state(task->tracee->tid) == 'R'))
				tracee_interrupt(task->tracee);
		}
		interrupted_ns = now_ns();
	}
}

static bool has_stuck(struct dispatcher *dispatcher)
{
	for_each_task(task, dispatcher) {
		if (task->is_stuck && is_awaited(dispatcher, task))
			return true;
	}
	return false;
}

// Afterwards no thread is inside the executor, and nearly all are held. A stuck thread may be
// waiting for another, such as a FUSE server, so the others run on until its wait ends.
static void halt(struct dispatcher *dispatcher)
{
	dispatcher->is_halting = true;
	while (!try_to_halt(dispatcher)) {
		dispatcher->is_halting = false;
		resume(dispatcher);
		while (has_stuck(dispatcher))
			handle_one_or_sleep(dispatcher);
		dispatcher->is_halting = true;
	}
	while (dispatcher_handle_next(dispatcher, NULL))
		continue;
	for_each_task(task, dispatcher)
		task->is_stuck = false;
	dispatcher->is_halting = false;
}

// Held threads are released last, since only they can unmap a cache.
static void halt_and_release_all(struct dispatcher *dispatcher)
{
	dispatcher->removes_caches = true;
	halt(dispatcher);
	dispatcher->removes_caches = false;
	for_each_task(task, dispatcher) {
		if (!task->is_held)
			dispatcher_release(dispatcher, task, false);
	}
	for_each_task(task, dispatcher)
		dispatcher_release(dispatcher, task, true);
	dispatcher->needs_restart = false;
}

// All threads are held, and the others stay held until the call has returned.
static void make_native_call(struct dispatcher *dispatcher, struct task *task)
{
	pid_t tid = task->tracee->tid;
	if (!task_is_instrumented(task))
		return;
	dispatcher_remove_cache(dispatcher, task);
	task->is_in_native_call = true;
	task->is_held = false;
	tracee_resume(task->tracee);
	dispatcher->is_halting = true;
	for (struct tracee *tracee; (tracee = tracer_find(dispatcher->watch.tracer, tid)) &&
				    task_of(tracee)->is_in_native_call &&
				    !task_of(tracee)->is_dying;)
		handle_one_or_sleep(dispatcher);
	dispatcher->is_halting = false;
}

// All threads are held. `caller` is at the entry of the call that needs a thread untraced.
static void detach_for_conflict(struct dispatcher *dispatcher, struct task *caller)
{
	struct conflict conflict =
		conflict_at_call(caller->tracee->tid, caller->call_number, caller->call_args);
	struct tracee *named =
		conflict.reason ? tracer_find(dispatcher->watch.tracer, conflict.tid) : NULL;
	if (!named)
		return;
	for_each_task(task, dispatcher) {
		if (task->tracee == named ||
		    (conflict.is_whole_process && task->tracee->pid == named->pid))
			dispatcher_release(dispatcher, task, task->is_held);
	}
	reporter_gap(dispatcher->reporter, named, false, conflict.reason);
	tracee_check_conflict(caller->tracee);
}

static struct task *find_request(struct dispatcher *dispatcher)
{
	for_each_task(task, dispatcher) {
		if (task->request && task->is_held)
			return task;
	}
	return NULL;
}

// Granting a request may end tasks, so the search starts again after each.
void halt_and_grant_requests(struct dispatcher *dispatcher)
{
	halt(dispatcher);
	dispatcher->has_requests = false;
	for (struct task *task; (task = find_request(dispatcher));) {
		enum task_request request = task->request;
		task->request = REQUEST_NONE;
		(request == REQUEST_DETACH ? detach_for_conflict : make_native_call)(dispatcher,
										     task);
	}
	resume(dispatcher);
}

void halt_and_switch(struct dispatcher *dispatcher, bool on)
{
	if (dispatcher->is_on == on)
		return;
	halt_and_release_all(dispatcher);
	dispatcher->is_on = on;
	resume(dispatcher);
}

void halt_and_flush(struct dispatcher *dispatcher, bool drops)
{
	halt(dispatcher);
	for_each_task(task, dispatcher) {
		if (!task_is_instrumented(task))
			continue;
		executor_flush(dispatcher->executor, task);
		reporter_flush(&task->stream, drops);
	}
	resume(dispatcher);
}

void halt_and_restart(struct dispatcher *dispatcher)
{
	halt_and_release_all(dispatcher);
	resume(dispatcher);
}
