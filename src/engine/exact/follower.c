#include "engine/exact/follower.h"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/translator.h"
#include "base/clock.h"
#include "engine/exact/calm.h"
#include "engine/exact/native_call.h"
#include "engine/exact/remapping.h"
#include "engine/exact/sandbox.h"
#include "engine/exact/screening.h"
#include "target/conflict.h"
#include "target/memory.h"

#define GRACE_NS (500 * NS_PER_US)

static void log_empty(struct follower *follower, struct task *task, uint64_t address,
		      enum capture_branch_kind kind, uint64_t sp)
{
	uint32_t id = feed_empty_run(&task->stream, address, kind);
	follower->executor->ops->log(follower->executor, task, id, sp);
}

static void join_space(struct follower *follower, struct task *task, struct space *space)
{
	struct space **slot = space_map_put(&follower->spaces, task->tracee->pid);
	*slot = *slot ?: space;
	if (!*slot) {
		*slot = xcalloc(1, sizeof(**slot));
		fed_runs_init(&(*slot)->runs, follower->feed);
	}
	task->space = *slot;
	task->space->users++;
}

// A cache that the child of a vfork made for itself would stay behind in its parent.
static void find_space(struct follower *follower, struct task *task)
{
	struct tracee *lender =
		task->lender ? tracer_find(follower->watch.tracer, task->lender) : NULL;
	if (lender && !task_of(lender)->space)
		join_space(follower, task_of(lender), NULL);
	join_space(follower, task, lender ? task_of(lender)->space : NULL);
}

static void end_stream(struct follower *follower, struct task *task)
{
	struct executor *executor = follower->executor;
	if (!task_is_followed(task))
		return;
	log_empty(follower, task, task->pc, CAPTURE_BRANCH_NONE, 0);
	executor_flush(executor, task);
	executor->ops->release_task(executor, task);
	feed_close(&task->stream);
	task->awaits_handler = false;
	calm_end(task);
}

// The thread, if it may make system calls for us.
static struct tracee *as_tidier(const struct follower *follower, struct task *task)
{
	return follower->executor->stops_often || sandbox_objection(task) ? NULL : task->tracee;
}

void follower_remove_cache(struct follower *follower, struct task *task)
{
	struct executor *executor = follower->executor;
	for_each_task(other, follower) {
		if (other->space != task->space)
			continue;
		executor_flush(executor, other);
		executor->ops->release_task(executor, other);
	}
	executor->ops->release_space(executor, task->space, task->tracee);
}

void follower_release(struct follower *follower, struct task *task, bool tidies)
{
	end_stream(follower, task);
	struct space *space = TAKE(task->space);
	if (!space || --space->users)
		return;
	map_for_each(slot, &follower->spaces) {
		if (map_value(&follower->spaces, slot) == space)
			space_map_remove(&follower->spaces, map_key(&follower->spaces, slot));
	}
	follower->executor->ops->release_space(follower->executor, space,
					       tidies ? as_tidier(follower, task) : NULL);
	fed_runs_deinit(&space->runs);
	free(space);
}

// The task's address space goes on natively.
static void give_up(struct follower *follower, struct task *task, bool is_refusal, const char *why)
{
	if (task->space->is_refused)
		return;
	task->space->is_refused = true;
	feed_gap(follower->feed, task->tracee, is_refusal, why);
	for_each_task(other, follower) {
		if (other->space == task->space && other->is_inside &&
		    !follower->executor->stops_often)
			tracee_interrupt(other->tracee);
	}
}

static void refuse(struct follower *follower, struct task *task, const char *why, bool can_step)
{
	AUTO_FREE char *advised =
		xasprintf("%s; try %s`sonde record`", why, can_step ? "--engine step or " : "");
	give_up(follower, task, true, advised);
}

// A program that confines itself has been followed as far as it can be, which is no failure.
static bool gives_way_to_sandbox(struct follower *follower, struct task *task)
{
	const char *why = follower->executor->stops_often ? NULL : sandbox_objection(task);
	if (why && task->was_followed)
		give_up(follower, task, false, why);
	else if (why)
		refuse(follower, task, why, true);
	return why;
}

static void begin_stream(struct task *task)
{
	if (!task->space->data)
		task_read_mappings(task);
	tracee_bind(task->tracee, true);
	task->is_bound = true;
	task->stream = feed_open(&task->space->runs, task->tracee);
}

static void hold(struct task *task)
{
	tracee_hold(task->tracee);
	task->is_held = true;
}

// A handler takes far longer under ptrace, so a fast timer could leave no time for anything else.
// Natively too, a signal that comes while the last is pending merges with it.
static void note_starvation(struct task *task, const siginfo_t *info)
{
	bool is_timer = info->si_code == SI_TIMER ||
			(info->si_code == SI_KERNEL && info->si_signo > SIGSEGV);
	bool is_flood = info->si_code <= 0 && info->si_signo < SIGRTMIN;
	bool stands_still = task->pc == task->resumed_pc && task->sp == task->resumed_sp;
	task->starvation = stands_still ? task->starvation + 1 : 0;
	task->starver =
		(is_timer && task->starvation >= 2) || (is_flood && task->starvation >= 64) ?
			SIGNAL_BIT(info->si_signo) :
			0;
}

static void give_grace(struct follower *follower, struct task *task)
{
	if (!task->starver || task->pc != task->resumed_pc)
		return;
	uint64_t mask = tracee_signal_mask(task->tracee);
	task->deferred = task->starver & ~mask;
	task->starver = 0;
	tracee_set_signal_mask(task->tracee, mask | task->deferred);
	follower->grace_ends_ns = follower->grace_ends_ns ?: now_ns() + GRACE_NS;
}

static void end_grace(struct task *task)
{
	if (task->deferred)
		tracee_set_signal_mask(task->tracee,
				       tracee_signal_mask(task->tracee) & ~task->deferred);
	task->deferred = 0;
}

static void enter(struct follower *follower, struct task *task)
{
	AUTO_BUFFER struct buffer why = { 0 };
	struct thread_state state = *tracee_state(task->tracee);
	if (!task->data && gives_way_to_sandbox(follower, task))
		return;
	if (!task_is_followed(task))
		begin_stream(task);
	task->pc = state_pc(&state);
	switch (follower->executor->ops->enter(follower->executor, task, &state, &why)) {
	case ENTRY_MADE:
		task->is_inside = task->was_followed = true;
		give_grace(follower, task);
		if (!follower->executor->stops_often)
			tracee_set_state(task->tracee, &state);
		break;
	case ENTRY_WOULD_FAULT:
		break;
	case ENTRY_NEEDS_RESTART:
		follower->needs_restart = true;
		hold(task);
		break;
	case ENTRY_REFUSED:
		refuse(follower, task, buffer_text(&why), true);
		break;
	}
}

static bool is_wanted(const struct follower *follower, const struct task *task)
{
	return follower->is_on && !follower->awaits_exec && !task->exec_sp &&
	       !(task->space && task->space->is_refused);
}

static bool must_halt(const struct follower *follower, const struct task *task)
{
	return follower->is_halting || task->is_stuck || task->request;
}

// A thread that is held may have to unmap the cache. It can make no call for us as it enters one of
// its own, as on a restart, or in the middle of a clone. Its next stop will do.
static bool may_be_held(const struct follower *follower, const struct task *task)
{
	return !follower_has_cache(follower, task) || tracee_is_at_rest(task->tracee) ||
	       tracee_was_blocked(task->tracee);
}

// Whether it has to stop for system calls even while it is not followed, in case one needs it
// untraced. The first exec counts too, since it may be that of a setuid program.
static bool may_need_yield(struct follower *follower, const struct task *task)
{
	pid_t pid = task->tracee->pid;
	if (follower->awaits_exec || task->is_screened)
		return true;
	uint32_t *use = id_map_put(&follower->ptrace_uses, pid);
	*use = *use ?: 1 + conflict_in_program(pid);
	return *use - 1 != PTRACE_USE_NONE;
}

void follower_dispatch(struct follower *follower, struct task *task)
{
	struct tracee *tracee = task->tracee;
	// A step's signal that is still pending would reach the program if we let it go.
	if (task->is_dying || tracee->conflict || task->is_in_native_call ||
	    (task->owes_trap && follower->is_halting))
		return;
	if (must_halt(follower, task)) {
		if (may_be_held(follower, task))
			hold(task);
		return;
	}
	if (is_wanted(follower, task)) {
		struct registers registers;
		bool is_foreign = false;
		if (!task->space)
			find_space(follower, task);
		tracee->pace = PACE_SYSCALLS;
		if (tracee_is_at_rest(tracee))
			enter(follower, task);
		else if (tracee_registers(tracee, &registers, &is_foreign) && is_foreign)
			refuse(follower, task, "it is a 32-bit program", false);
	}
	if (!is_wanted(follower, task)) {
		end_stream(follower, task);
		if (task->is_bound)
			tracee_bind(tracee, false);
		task->is_bound = false;
		tracee->pace = may_need_yield(follower, task) ? PACE_SYSCALLS : PACE_FREE;
	}
}

static void leave(struct follower *follower, struct task *task, bool at_call)
{
	const struct thread_state *current = tracee_state(task->tracee);
	if (!current)
		return;
	end_grace(task);
	if (task->is_inside) {
		task->native = *current;
		task->is_inside = false;
		task->is_in_trap = follower->executor->ops->leave(follower->executor, task,
								  &task->native, at_call);
		if (!task->is_in_trap && !follower->executor->stops_often)
			tracee_set_state(task->tracee, &task->native);
	}
	if (task->is_in_trap)
		current = &task->native;
	task->pc = state_pc(current);
	task->sp = state_sp(current);
}

static void follow_remapping(struct follower *follower, struct task *task, int64_t result)
{
	if (!remapping_follow(follower->executor, task, result))
		refuse(follower, task, "it changes the memory in which the code cache lies", true);
}

static void request(struct follower *follower, struct task *task, enum request what)
{
	task->request = what;
	follower->has_requests = true;
}

static bool has_cache(const struct follower *follower, const struct task *task)
{
	return task_is_followed(task) && follower_has_cache(follower, task);
}

static bool needs_yield(const struct follower *follower, const struct task *task,
			const struct stop *stop)
{
	if (stop->entry.abi != arch_native()->syscall_abi)
		return false;
	struct conflict conflict =
		conflict_at_call(task->tracee->tid, task->call_number, task->call_args);
	return conflict.reason && tracer_find(follower->watch.tracer, conflict.tid);
}

static void at_entry(struct follower *follower, struct task *task, const struct stop *stop)
{
	leave(follower, task, true);
	if (task->is_in_trap)
		return;
	task->is_in_call = true;
	task->call_number = stop->entry.number;
	memcpy(task->call_args, stop->entry.args, sizeof(task->call_args));
	const struct thread_state *state = tracee_state(task->tracee);
	if (needs_yield(follower, task, stop)) {
		request(follower, task, REQUEST_YIELD);
		return hold(task);
	}
	if (!task->space || !state)
		return;
	if (has_cache(follower, task) && call_must_be_native(task)) {
		task->native = state_before_call(task, *state);
		task->is_in_trap = true;
		task->is_in_call = false;
		call_cancel(task, *state);
		return request(follower, task, REQUEST_NATIVE_CALL);
	}
	if (call_is_plain(task->call_number))
		calm_grow(task);
	else
		calm_end(task);
	const char *conflict =
		follower->executor->stops_often ?
			NULL :
			arch_native()->translator->conflict(state, task->call_number);
	AUTO_FREE char *why = conflict ? xasprintf("the translator cannot run %s", conflict) : NULL;
	if (why)
		refuse(follower, task, why, true);
	follow_remapping(follower, task, 0);
}

static void at_exit(struct follower *follower, struct task *task, int64_t result)
{
	struct proc_status status;
	if (task->is_in_trap)
		tracee_set_state(task->tracee, &task->native);
	const struct thread_state *state = tracee_state(task->tracee);
	bool was_in_call = task->is_in_call;
	task->is_in_trap = task->is_in_call = task->is_in_native_call = false;
	if (!was_in_call || !state)
		return;
	screening_at_exit(task);
	if (has_cache(follower, task) && call_lacked_address_space(task, result)) {
		struct thread_state before = state_before_call(task, *state);
		tracee_set_state(task->tracee, &before);
		return request(follower, task, REQUEST_NATIVE_CALL);
	}
	if (has_cache(follower, task))
		sandbox_note_result(follower->watch.tracer, task, result);
	if (task->space)
		follow_remapping(follower, task, result);
	if (task_is_followed(task) && task->call_number == SYS_rt_sigreturn)
		log_empty(follower, task, task->pc - arch_native()->syscall_size,
			  CAPTURE_BRANCH_SIGNAL_RETURN, state_sp(state));
	task->pc = state_pc(state);
	if (task->call_number == SYS_rt_sigreturn) {
		task->resumed_pc = task->pc;
		task->resumed_sp = state_sp(state);
	}
	if (task->call_number == SYS_prctl && task->call_args[0] == PR_SET_NAME &&
	    proc_read_status(task->tracee->tid, &status))
		feed_rename(follower->feed, task->tracee, status.comm);
}

// An interrupt that is sent now stops the thread again before the handler's first instruction.
static void at_signal(struct follower *follower, struct task *task, const struct stop *stop)
{
	struct executor *executor = follower->executor;
	siginfo_t info = stop->signal.info;
	if (task->owes_trap && signal_is_step(&info)) {
		task->owes_trap = false;
		tracee_drop_signal(task->tracee);
		if (!task->is_inside)
			follower_dispatch(follower, task);
		return;
	}
	if (task->is_inside && executor->ops->absorbs &&
	    executor->ops->absorbs(executor, task, &info)) {
		tracee_drop_signal(task->tracee);
		if (!follower->grace_ends_ns)
			end_grace(task);
		if (!executor->stops_often || must_halt(follower, task) ||
		    !is_wanted(follower, task)) {
			leave(follower, task, false);
			follower_dispatch(follower, task);
		}
		return;
	}
	const struct thread_state *state = tracee_state(task->tracee);
	bool must_go_on_inside = stop->signal.is_ignored &&
				 task->tracee->pace != PACE_BREAKPOINTS &&
				 !must_halt(follower, task) && is_wanted(follower, task);
	bool runs_free = !task->is_bound && !is_wanted(follower, task);
	screening_at_signal(task, &info);
	if (runs_free && task->is_screened)
		task->tracee->pace = PACE_SYSCALLS;
	if (!state || (task->is_inside && must_go_on_inside) || runs_free)
		return;
	task->is_in_native_call = false; // the handler is followed, and the call is met again
	bool is_at_fault =
		task->is_inside && info.si_code > 0 && (uintptr_t)info.si_addr == state_pc(state);
	leave(follower, task, false);
	if (is_at_fault) {
		memcpy(&info.si_addr, &task->pc, sizeof(info.si_addr));
		tracee_set_siginfo(task->tracee, &info);
	}
	calm_end(task);
	note_starvation(task, &info);
	task->awaits_handler = task_is_followed(task);
	tracee_interrupt(task->tracee);
}

static void at_interrupt(struct follower *follower, struct task *task)
{
	const struct thread_state *state = tracee_state(task->tracee);
	if (task->awaits_handler && state && state_sp(state) != task->sp)
		log_empty(follower, task, task->pc, CAPTURE_BRANCH_SIGNAL, state_sp(state));
	task->awaits_handler = false;
	if (task->is_inside && follower->executor->stops_often)
		task->owes_trap = tracee_has_step_pending(task->tracee, task->pc);
	leave(follower, task, false);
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

static void at_birth(struct follower *follower, struct task *task, const struct stop *stop)
{
	struct task *parent = stop->birth.parent ? task_of(stop->birth.parent) : NULL;
	task->is_bound = !parent || parent->is_bound;
	if (!parent)
		return;
	task->was_followed = parent->was_followed;
	task->is_screened = parent->is_screened;
	task->sandbox = parent->sandbox;
	task->sandbox.dispatches_calls = false;
	if (!shares_memory(parent, stop->birth.is_vfork))
		return;
	if (task->tracee->pid != parent->tracee->pid)
		task->lender = parent->tracee->tid;
	if (parent->space)
		join_space(follower, task, parent->space);
}

static void forget_process(struct follower *follower, pid_t pid)
{
	space_map_remove(&follower->spaces, pid);
	id_map_remove(&follower->ptrace_uses, pid);
}

static void handle(struct follower *follower, const struct stop *stop)
{
	struct task *task = task_of(stop->tracee);
	switch (stop->kind) {
	case STOP_ENTRY:
		return at_entry(follower, task, stop);
	case STOP_SIGNAL:
		return at_signal(follower, task, stop);
	case STOP_EXIT:
		at_exit(follower, task, stop->result);
		break;
	case STOP_INTERRUPT:
		at_interrupt(follower, task);
		break;
	case STOP_BIRTH:
		feed_stop(follower->feed, stop);
		at_birth(follower, task, stop);
		break;
	case STOP_EXEC:
		follower_release(follower, task, false);
		forget_process(follower, stop->tracee->pid);
		screening_at_exec(task);
		feed_exec(follower->feed, stop, task->exec_sp);
		follower->awaits_exec = task->is_in_call = false;
		task->lender = 0;
		task->sandbox.dispatches_calls = false;
		break;
	case STOP_DYING:
		task->is_dying = true;
		leave(follower, task, false);
		task->is_in_trap = task->is_held = false;
		task->request = REQUEST_NONE;
		return end_stream(follower, task);
	case STOP_DEATH:
	case STOP_DETACHED:
		follower_release(follower, task, false);
		if (stop->tracee->tid == stop->tracee->pid)
			forget_process(follower, stop->tracee->pid);
		feed_stop(follower->feed, stop);
		if (!tracer_count(follower->watch.tracer))
			feed_ended(follower->feed);
		return free(TAKE(stop->tracee->data));
	}
	follower_dispatch(follower, task);
}

bool follower_handle_next(struct follower *follower, struct spin *spin)
{
	const struct stop *stop;
	do
		stop = tracer_next(follower->watch.tracer);
	while (spin && spin_again(spin, stop));
	if (stop)
		handle(follower, stop);
	return stop;
}
