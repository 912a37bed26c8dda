#include "engine/exact/tracer/dispatcher.h"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/translator.h"
#include "base/clock.h"
#include "engine/exact/seccomp/sandbox.h"
#include "engine/exact/tracer/calls.h"
#include "engine/exact/translator/passthrough.h"
#include "target/procfs/memory.h"
#include "target/ptrace/conflict.h"

#define DEFERRAL_NS (500 * NS_PER_US)

static void log_empty(struct dispatcher *dispatcher, struct task *task, uint64_t address,
		      enum capture_branch_kind kind, uint64_t sp)
{
	uint32_t id = reporter_empty_run(&task->stream, address, kind);
	dispatcher->executor->ops->log(dispatcher->executor, task, id, sp);
}

static void join_space(struct dispatcher *dispatcher, struct task *task, struct space *space)
{
	struct space **slot = space_map_put(&dispatcher->spaces, task->tracee->pid);
	*slot = *slot ?: space;
	if (!*slot) {
		*slot = xcalloc(1, sizeof(**slot));
		reported_runs_init(&(*slot)->runs, dispatcher->reporter);
	}
	task->space = *slot;
	task->space->users++;
}

// The child of a vfork joins its parent's space. A separate cache would stay mapped in the parent.
static void find_space(struct dispatcher *dispatcher, struct task *task)
{
	struct tracee *vfork_parent =
		task->vfork_parent ? tracer_find(dispatcher->watch.tracer, task->vfork_parent) :
				     NULL;
	if (vfork_parent && !task_of(vfork_parent)->space)
		join_space(dispatcher, task_of(vfork_parent), NULL);
	join_space(dispatcher, task, vfork_parent ? task_of(vfork_parent)->space : NULL);
}

static void end_stream(struct dispatcher *dispatcher, struct task *task)
{
	struct executor *executor = dispatcher->executor;
	if (!task_is_instrumented(task))
		return;
	log_empty(dispatcher, task, task->pc, CAPTURE_BRANCH_NONE, 0);
	executor_flush(executor, task);
	executor->ops->release_task(executor, task);
	reporter_close(&task->stream);
	task->awaits_handler = false;
	passthrough_end(task);
}

// Returns the thread if it may make the system calls that unmap the cache, or else NULL.
static struct tracee *cache_remover(const struct dispatcher *dispatcher, struct task *task)
{
	return dispatcher->executor->is_stepper || sandbox_objection(task) ? NULL : task->tracee;
}

void dispatcher_remove_cache(struct dispatcher *dispatcher, struct task *task)
{
	struct executor *executor = dispatcher->executor;
	for_each_task(other, dispatcher) {
		if (other->space != task->space)
			continue;
		executor_flush(executor, other);
		executor->ops->release_task(executor, other);
	}
	executor->ops->release_space(executor, task->space, task->tracee);
}

void dispatcher_release(struct dispatcher *dispatcher, struct task *task, bool unmaps_cache)
{
	end_stream(dispatcher, task);
	struct space *space = TAKE(task->space);
	if (!space || --space->users)
		return;
	map_for_each(slot, &dispatcher->spaces) {
		if (map_value(&dispatcher->spaces, slot) == space)
			space_map_remove(&dispatcher->spaces, map_key(&dispatcher->spaces, slot));
	}
	dispatcher->executor->ops->release_space(
		dispatcher->executor, space, unmaps_cache ? cache_remover(dispatcher, task) : NULL);
	reported_runs_deinit(&space->runs);
	free(space);
}

// Stops instrumenting the task's address space, which goes on natively.
static void give_up(struct dispatcher *dispatcher, struct task *task, bool is_refusal,
		    const char *why)
{
	if (task->space->is_refused)
		return;
	task->space->is_refused = true;
	reporter_gap(dispatcher->reporter, task->tracee, is_refusal, why);
	for_each_task(other, dispatcher) {
		if (other->space == task->space && other->is_inside &&
		    !dispatcher->executor->is_stepper)
			tracee_interrupt(other->tracee);
	}
}

static void refuse(struct dispatcher *dispatcher, struct task *task, const char *why, bool can_step)
{
	AUTO_FREE char *advised =
		xasprintf("%s; try %s`sonde record`", why, can_step ? "--engine step or " : "");
	give_up(dispatcher, task, true, advised);
}

// A program that sandboxes itself has been instrumented for as long as possible, so that is a gap
// and not a refusal.
static bool stops_for_sandbox(struct dispatcher *dispatcher, struct task *task)
{
	const char *why = dispatcher->executor->is_stepper ? NULL : sandbox_objection(task);
	if (why && task->was_instrumented)
		give_up(dispatcher, task, false, why);
	else if (why)
		refuse(dispatcher, task, why, true);
	return why;
}

static void begin_stream(struct task *task)
{
	if (!task->space->data)
		task_read_mappings(task);
	tracee_set_exitkill(task->tracee, true);
	task->is_bound = true;
	task->stream = reporter_open(&task->space->runs, task->tracee);
}

static void hold(struct task *task)
{
	tracee_hold(task->tracee);
	task->is_held = true;
}

// A signal handler takes far longer under ptrace, so a fast timer could starve the program's other
// code. Such a signal is then deferred: it is blocked for DEFERRAL_NS. This is safe, since natively
// too a signal merges with one that is still pending.
static void note_starvation(struct task *task, const siginfo_t *info)
{
	bool is_timer = info->si_code == SI_TIMER ||
			(info->si_code == SI_KERNEL && info->si_signo > SIGSEGV);
	bool is_flood = info->si_code <= 0 && info->si_signo < SIGRTMIN;
	bool stands_still = task->pc == task->resumed_pc && task->sp == task->resumed_sp;
	task->starvation = stands_still ? task->starvation + 1 : 0;
	task->starving_signal =
		(is_timer && task->starvation >= 2) || (is_flood && task->starvation >= 64) ?
			SIGNAL_BIT(info->si_signo) :
			0;
}

static void defer_starving_signal(struct dispatcher *dispatcher, struct task *task)
{
	if (!task->starving_signal || task->pc != task->resumed_pc)
		return;
	uint64_t mask = tracee_signal_mask(task->tracee);
	task->deferred_signal = task->starving_signal & ~mask;
	task->starving_signal = 0;
	tracee_set_signal_mask(task->tracee, mask | task->deferred_signal);
	dispatcher->deferral_ends_ns = dispatcher->deferral_ends_ns ?: now_ns() + DEFERRAL_NS;
}

static void end_deferral(struct task *task)
{
	if (task->deferred_signal)
		tracee_set_signal_mask(task->tracee,
				       tracee_signal_mask(task->tracee) & ~task->deferred_signal);
	task->deferred_signal = 0;
}

static void enter(struct dispatcher *dispatcher, struct task *task)
{
	AUTO_BUFFER struct buffer why = { 0 };
	struct thread_state state = *tracee_state(task->tracee);
	if (!task->data && stops_for_sandbox(dispatcher, task))
		return;
	if (!task_is_instrumented(task))
		begin_stream(task);
	task->pc = state_pc(&state);
	switch (dispatcher->executor->ops->enter(dispatcher->executor, task, &state, &why)) {
	case ENTER_OK:
		task->is_inside = task->was_instrumented = true;
		defer_starving_signal(dispatcher, task);
		if (!dispatcher->executor->is_stepper)
			tracee_set_state(task->tracee, &state);
		break;
	case ENTER_WOULD_FAULT:
		break;
	case ENTER_NEEDS_RESTART:
		dispatcher->needs_restart = true;
		hold(task);
		break;
	case ENTER_REFUSED:
		refuse(dispatcher, task, buffer_text(&why), true);
		break;
	}
}

static bool is_wanted(const struct dispatcher *dispatcher, const struct task *task)
{
	return dispatcher->is_on && !dispatcher->awaits_exec && !task->exec_sp &&
	       !(task->space && task->space->is_refused);
}

static bool must_halt(const struct dispatcher *dispatcher, const struct task *task)
{
	return dispatcher->is_halting || task->is_stuck || task->request;
}

// A held thread may have to unmap the cache. It cannot make a system call for us while it enters
// one of its own, as on a restart, or in the middle of a clone. It is then held at its next stop.
static bool may_be_held(const struct dispatcher *dispatcher, const struct task *task)
{
	return !dispatcher_has_cache(dispatcher, task) || tracee_resumes_at_pc(task->tracee) ||
	       tracee_was_blocked(task->tracee);
}

// Whether an uninstrumented thread must still stop for system calls, in case one requires a detach.
// That includes the wait for the first exec, which may be that of a setuid program.
static bool may_need_detach(struct dispatcher *dispatcher, const struct task *task)
{
	pid_t pid = task->tracee->pid;
	if (dispatcher->awaits_exec || task->watches_conflicts)
		return true;
	uint32_t *use = id_map_put(&dispatcher->ptrace_uses, pid);
	*use = *use ?: 1 + conflict_in_program(pid);
	return *use - 1 != PTRACE_USE_NONE;
}

void dispatcher_dispatch(struct dispatcher *dispatcher, struct task *task)
{
	struct tracee *tracee = task->tracee;
	// A step's pending SIGTRAP would reach the program if we detached now.
	if (task->is_dying || tracee->conflict || task->is_in_native_call ||
	    (task->has_pending_step && dispatcher->is_halting))
		return;
	if (must_halt(dispatcher, task)) {
		if (may_be_held(dispatcher, task))
			hold(task);
		return;
	}
	if (is_wanted(dispatcher, task)) {
		struct registers registers;
		bool is_foreign = false;
		if (!task->space)
			find_space(dispatcher, task);
		tracee->resume_mode = RESUME_SYSCALL;
		if (tracee_resumes_at_pc(tracee))
			enter(dispatcher, task);
		else if (tracee_registers(tracee, &registers, &is_foreign) && is_foreign)
			refuse(dispatcher, task, "it is a 32-bit program", false);
	}
	if (!is_wanted(dispatcher, task)) {
		end_stream(dispatcher, task);
		if (task->is_bound)
			tracee_set_exitkill(tracee, false);
		task->is_bound = false;
		tracee->resume_mode =
			may_need_detach(dispatcher, task) ? RESUME_SYSCALL : RESUME_CONT;
	}
}

static void leave(struct dispatcher *dispatcher, struct task *task, bool at_call)
{
	const struct thread_state *current = tracee_state(task->tracee);
	if (!current)
		return;
	end_deferral(task);
	if (task->is_inside) {
		task->native = *current;
		task->is_inside = false;
		task->is_in_trap = dispatcher->executor->ops->leave(dispatcher->executor, task,
								    &task->native, at_call);
		if (!task->is_in_trap && !dispatcher->executor->is_stepper)
			tracee_set_state(task->tracee, &task->native);
	}
	if (task->is_in_trap)
		current = &task->native;
	task->pc = state_pc(current);
	task->sp = state_sp(current);
}

static void follow_remapping(struct dispatcher *dispatcher, struct task *task, int64_t result)
{
	if (!remapping_follow(dispatcher->executor, task, result))
		refuse(dispatcher, task, "it changes the memory in which the code cache lies",
		       true);
}

static void request(struct dispatcher *dispatcher, struct task *task, enum task_request what)
{
	task->request = what;
	dispatcher->has_requests = true;
}

static bool has_cache(const struct dispatcher *dispatcher, const struct task *task)
{
	return task_is_instrumented(task) && dispatcher_has_cache(dispatcher, task);
}

static bool needs_detach(const struct dispatcher *dispatcher, const struct task *task,
			 const struct stop *stop)
{
	if (stop->entry.abi != arch_native()->syscall_abi)
		return false;
	struct conflict conflict =
		conflict_at_call(task->tracee->tid, task->call_number, task->call_args);
	return conflict.reason && tracer_find(dispatcher->watch.tracer, conflict.tid);
}

static void at_entry(struct dispatcher *dispatcher, struct task *task, const struct stop *stop)
{
	leave(dispatcher, task, true);
	if (task->is_in_trap)
		return;
	task->is_in_call = true;
	task->call_number = stop->entry.number;
	memcpy(task->call_args, stop->entry.args, sizeof(task->call_args));
	const struct thread_state *state = tracee_state(task->tracee);
	if (needs_detach(dispatcher, task, stop)) {
		request(dispatcher, task, REQUEST_DETACH);
		return hold(task);
	}
	if (!task->space || !state)
		return;
	if (has_cache(dispatcher, task) && call_must_be_native(task)) {
		task->native = state_before_call(task, *state);
		task->is_in_trap = true;
		task->is_in_call = false;
		call_cancel(task, *state);
		return request(dispatcher, task, REQUEST_NATIVE_CALL);
	}
	if (call_is_passthrough(task->call_number))
		passthrough_extend_streak(task);
	else
		passthrough_end(task);
	const char *conflict =
		dispatcher->executor->is_stepper ?
			NULL :
			arch_native()->translator->conflict(state, task->call_number);
	AUTO_FREE char *why = conflict ? xasprintf("the translator cannot run %s", conflict) : NULL;
	if (why)
		refuse(dispatcher, task, why, true);
	follow_remapping(dispatcher, task, 0);
}

static void at_exit(struct dispatcher *dispatcher, struct task *task, int64_t result)
{
	struct proc_status status;
	if (task->is_in_trap)
		tracee_set_state(task->tracee, &task->native);
	const struct thread_state *state = tracee_state(task->tracee);
	bool was_in_call = task->is_in_call;
	task->is_in_trap = task->is_in_call = task->is_in_native_call = false;
	if (!was_in_call || !state)
		return;
	conflict_watch_at_exit(task);
	if (has_cache(dispatcher, task) && call_lacked_address_space(task, result)) {
		struct thread_state before = state_before_call(task, *state);
		tracee_set_state(task->tracee, &before);
		return request(dispatcher, task, REQUEST_NATIVE_CALL);
	}
	if (has_cache(dispatcher, task))
		sandbox_note_result(dispatcher->watch.tracer, task, result);
	if (task->space)
		follow_remapping(dispatcher, task, result);
	if (task_is_instrumented(task) && task->call_number == SYS_rt_sigreturn)
		log_empty(dispatcher, task, task->pc - arch_native()->syscall_size,
			  CAPTURE_BRANCH_SIGNAL_RETURN, state_sp(state));
	task->pc = state_pc(state);
	if (task->call_number == SYS_rt_sigreturn) {
		task->resumed_pc = task->pc;
		task->resumed_sp = state_sp(state);
	}
	if (task->call_number == SYS_prctl && task->call_args[0] == PR_SET_NAME &&
	    proc_read_status(task->tracee->tid, &status))
		reporter_rename(dispatcher->reporter, task->tracee, status.comm);
}

// The final interrupt stops the thread again before the handler's first instruction.
static void at_signal(struct dispatcher *dispatcher, struct task *task, const struct stop *stop)
{
	struct executor *executor = dispatcher->executor;
	siginfo_t info = stop->signal.info;
	if (task->has_pending_step && signal_is_step(&info)) {
		task->has_pending_step = false;
		tracee_drop_signal(task->tracee);
		if (!task->is_inside)
			dispatcher_dispatch(dispatcher, task);
		return;
	}
	if (task->is_inside && executor->ops->consume_signal &&
	    executor->ops->consume_signal(executor, task, &info)) {
		tracee_drop_signal(task->tracee);
		if (!dispatcher->deferral_ends_ns)
			end_deferral(task);
		if (!executor->is_stepper || must_halt(dispatcher, task) ||
		    !is_wanted(dispatcher, task)) {
			leave(dispatcher, task, false);
			dispatcher_dispatch(dispatcher, task);
		}
		return;
	}
	const struct thread_state *state = tracee_state(task->tracee);
	bool must_stay_inside = stop->signal.is_ignored &&
				task->tracee->resume_mode != RESUME_BREAKPOINTS &&
				!must_halt(dispatcher, task) && is_wanted(dispatcher, task);
	bool runs_free = !task->is_bound && !is_wanted(dispatcher, task);
	conflict_watch_at_signal(task, &info);
	if (runs_free && task->watches_conflicts)
		task->tracee->resume_mode = RESUME_SYSCALL;
	if (!state || (task->is_inside && must_stay_inside) || runs_free)
		return;
	task->is_in_native_call = false; // the handler is instrumented; the call stops again later
	bool is_at_fault =
		task->is_inside && info.si_code > 0 && (uintptr_t)info.si_addr == state_pc(state);
	leave(dispatcher, task, false);
	if (is_at_fault) {
		memcpy(&info.si_addr, &task->pc, sizeof(info.si_addr));
		tracee_set_siginfo(task->tracee, &info);
	}
	passthrough_end(task);
	note_starvation(task, &info);
	task->awaits_handler = task_is_instrumented(task);
	tracee_interrupt(task->tracee);
}

static void at_interrupt(struct dispatcher *dispatcher, struct task *task)
{
	const struct thread_state *state = tracee_state(task->tracee);
	if (task->awaits_handler && state && state_sp(state) != task->sp)
		log_empty(dispatcher, task, task->pc, CAPTURE_BRANCH_SIGNAL, state_sp(state));
	task->awaits_handler = false;
	if (task->is_inside && dispatcher->executor->is_stepper)
		task->has_pending_step = tracee_has_step_pending(task->tracee, task->pc);
	leave(dispatcher, task, false);
}

static bool shares_memory(const struct task *parent, bool is_vfork)
{
	uint64_t flags = is_vfork ? CLONE_VM : 0;
	if (parent->is_in_call && parent->call_number == SYS_clone)
		flags = parent->call_args[0];
	if (parent->is_in_call && parent->call_number == SYS_clone3)
		target_read(parent->tracee->tid, parent->call_args[0], &flags, sizeof(flags));
	return flags & CLONE_VM;
}

static void at_birth(struct dispatcher *dispatcher, struct task *task, const struct stop *stop)
{
	struct task *parent = stop->birth.parent ? task_of(stop->birth.parent) : NULL;
	task->is_bound = !parent || parent->is_bound;
	if (!parent)
		return;
	task->was_instrumented = parent->was_instrumented;
	task->watches_conflicts = parent->watches_conflicts;
	task->sandbox = parent->sandbox;
	task->sandbox.dispatches_calls = false;
	if (!shares_memory(parent, stop->birth.is_vfork))
		return;
	if (task->tracee->pid != parent->tracee->pid)
		task->vfork_parent = parent->tracee->tid;
	if (parent->space)
		join_space(dispatcher, task, parent->space);
}

static void forget_process(struct dispatcher *dispatcher, pid_t pid)
{
	space_map_remove(&dispatcher->spaces, pid);
	id_map_remove(&dispatcher->ptrace_uses, pid);
}

static void handle(struct dispatcher *dispatcher, const struct stop *stop)
{
	struct task *task = task_of(stop->tracee);
	switch (stop->kind) {
	case STOP_ENTRY:
		return at_entry(dispatcher, task, stop);
	case STOP_SIGNAL:
		return at_signal(dispatcher, task, stop);
	case STOP_EXIT:
		at_exit(dispatcher, task, stop->result);
		break;
	case STOP_INTERRUPT:
		at_interrupt(dispatcher, task);
		break;
	case STOP_BIRTH:
		reporter_stop(dispatcher->reporter, stop);
		at_birth(dispatcher, task, stop);
		break;
	case STOP_EXEC:
		dispatcher_release(dispatcher, task, false);
		forget_process(dispatcher, stop->tracee->pid);
		conflict_watch_at_exec(task);
		reporter_exec(dispatcher->reporter, stop, task->exec_sp);
		dispatcher->awaits_exec = task->is_in_call = false;
		task->vfork_parent = 0;
		task->sandbox.dispatches_calls = false;
		break;
	case STOP_DYING:
		task->is_dying = true;
		leave(dispatcher, task, false);
		task->is_in_trap = task->is_held = false;
		task->request = REQUEST_NONE;
		return end_stream(dispatcher, task);
	case STOP_DEATH:
	case STOP_DETACHED:
		dispatcher_release(dispatcher, task, false);
		if (stop->tracee->tid == stop->tracee->pid)
			forget_process(dispatcher, stop->tracee->pid);
		reporter_stop(dispatcher->reporter, stop);
		if (!tracer_count(dispatcher->watch.tracer))
			reporter_put(dispatcher->reporter, REPORT_ENDED, 0);
		return free(TAKE(stop->tracee->data));
	}
	dispatcher_dispatch(dispatcher, task);
}

bool dispatcher_handle_next(struct dispatcher *dispatcher, struct spin *spin)
{
	const struct stop *stop;
	do
		stop = tracer_next(dispatcher->watch.tracer);
	while (spin && spin_again(spin, stop));
	if (stop)
		handle(dispatcher, stop);
	return stop;
}
