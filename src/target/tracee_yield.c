// Lets go of the tracees that cannot go on while they are traced (see conflict.h), and holds the
// thread whose call needs that until they are gone.
#include <sys/syscall.h>

#include "base/clock.h"
#include "target/conflict.h"
#include "target/traced.h"

// A thread in an uninterruptible sleep cannot be let go, and may be waiting for the held one.
#define YIELD_PATIENCE_NS (2 * NS_PER_S)
// A debugger takes hold of its child, or the child offers itself, within this many calls of a fork.
#define CALLS_AFTER_FORK 256

static void screen_after_fork(struct traced *t)
{
	if (t->screening == SCREEN_NOTHING || t->screening == SCREEN_AFTER_FORK) {
		t->screening = SCREEN_AFTER_FORK;
		t->calls_to_screen = CALLS_AFTER_FORK;
	}
}

// Nothing but a system call announces a leak check.
void yield_at_new_program(struct traced *t, enum ptrace_use use)
{
	t->tracee.is_slowed = use == PTRACE_USE_LEAK_CHECK;
	t->screening = t->tracee.is_slowed ? SCREEN_ALWAYS : SCREEN_NOTHING;
	t->is_debugger = use == PTRACE_USE_DEBUGGER;
	if (t->is_debugger)
		screen_after_fork(t);
}

void yield_at_birth(struct traced *child, struct traced *parent)
{
	if (parent->is_debugger && child->tracee.pid != parent->tracee.pid)
		screen_after_fork(parent);
	child->tracee.is_slowed = parent->tracee.is_slowed;
	child->is_debugger = parent->is_debugger;
	child->screening = parent->screening;
	child->calls_to_screen = parent->calls_to_screen;
}

static const char *privilege_reason(struct tracer *tracer, const char *program)
{
	AUTO_FREE char *reason = xasprintf("%s is setuid or has capabilities, and would lose that "
					   "privilege unless you run sonde as root",
					   program);
	return string_set_intern(&tracer->reasons, reason);
}

// We did not see the call's entry, so a setuid program has lost its privilege already. But it has
// done nothing yet, and its arguments are on its stack: it can be run again, untraced.
void yield_at_exec(struct traced *t)
{
	yield_at_new_program(t, conflict_in_program(t->tracee.pid));
	const struct thread_state *state = NULL;
	struct proc_status status;
	char path[PATH_MAX];
	if (conflict_after_exec(t->tracee.pid, path) && proc_read_status(t->tracee.pid, &status) &&
	    (state = tracee_state(&t->tracee))) {
		t->exec_sp = state_sp(state);
		t->screening = SCREEN_ALWAYS;
		t->tracee.conflict = privilege_reason(t->tracer, status.comm);
	}
}

// The program's own first call shows us an instruction to use.
void yield_at_exit(struct traced *t)
{
	uint64_t sp = t->exec_sp;
	const struct thread_state *state = sp ? tracee_state(&t->tracee) : NULL;
	if (!state || state_sp(state) == sp) // the exit from exec itself
		return;
	t->exec_sp = 0;
	struct system_call exec = { SYS_execve };
	if (conflict_prepare_exec(t->tracee.pid, sp, state_sp(state), exec.args))
		call_replace(t, &exec);
	t->is_leaving = true;
}

// A crash handler is known by no symbol.
void yield_at_crash(struct traced *t)
{
	if (t->screening != SCREEN_ALWAYS)
		t->screening = SCREEN_IN_HANDLER;
}

static bool is_party_to(const struct traced *t, const struct traced *named,
			struct conflict conflict)
{
	if (t == named)
		return true;
	return conflict.is_whole_process && t->tracee.pid == named->tracee.pid;
}

void tracee_yield(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	struct tracer *tracer = t->tracer;
	const struct system_call *call = &t->repair.call;
	if (t->abi != arch_native()->syscall_abi)
		return;
	struct conflict conflict = conflict_at_call(t->tracee.tid, call->number, call->args);
	struct traced *named =
		conflict.reason ? traced_of(tracer_find(tracer, conflict.tid)) : NULL;
	if (!named)
		return;

	if (*conflict.program)
		conflict.reason = privilege_reason(tracer, conflict.program);
	t->awaits_others = true;
	t->is_held = false;
	tracer->yield_deadline_ns = tracer->now_ns + YIELD_PATIENCE_NS;
	map_for_each(slot, &tracer->all) {
		struct traced *other = map_value(&tracer->all, slot);
		if (!is_party_to(other, named, conflict))
			continue;
		other->tracee.conflict = conflict.reason;
		if (other != t)
			tracee_detach(&other->tracee);
	}
}

void yield_at_entry(struct traced *t)
{
	if ((t->screening == SCREEN_IN_HANDLER && t->repair.call.number == SYS_rt_sigreturn) ||
	    (t->screening == SCREEN_AFTER_FORK && !--t->calls_to_screen))
		t->screening = SCREEN_NOTHING;
	if (t->tracer->options.yields)
		tracee_yield(&t->tracee);
}

static bool is_still_leaving(const struct traced *t)
{
	// A leader that has exited can be neither let go nor attached to.
	return t->tracee.conflict && !t->awaits_others &&
	       (t->tracee.tid != t->tracee.pid || proc_state(t->tracee.tid) != 'Z');
}

bool yield_release_held(struct tracer *tracer)
{
	if (!tracer->yield_deadline_ns)
		return false;
	map_for_each(slot, &tracer->all) {
		if (is_still_leaving(map_value(&tracer->all, slot)) &&
		    now_ns() < tracer->yield_deadline_ns)
			return false;
	}
	tracer->yield_deadline_ns = 0;
	map_for_each(slot, &tracer->all) {
		struct traced *t = map_value(&tracer->all, slot);
		if (!t->awaits_others)
			continue;
		t->awaits_others = false;
		if (t->tracee.conflict) {
			t->is_leaving = true;
			t->phase = CALL_NONE; // this call takes no harm from a detach
		}
		vector_push(&tracer->to_resume, t);
	}
	return true;
}
