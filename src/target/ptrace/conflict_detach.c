// Detaches from tracees that cannot go on while they are traced (see conflict.h). The thread whose
// call has the conflict is held at its entry until they are detached.
#include <sys/syscall.h>

#include "target/ptrace/traced.h"

// A thread in an uninterruptible sleep cannot be detached, and may be waiting for the held one.
#define HOLD_TIMEOUT_NS (2 * NS_PER_S)
// A debugger attaches to its child, or the child calls PTRACE_TRACEME, this soon after a fork.
#define CALLS_AFTER_FORK 256

static void check_after_fork(struct traced *t)
{
	if (t->conflict_check == CHECK_NEVER || t->conflict_check == CHECK_AFTER_FORK) {
		t->conflict_check = CHECK_AFTER_FORK;
		t->calls_to_check = CALLS_AFTER_FORK;
	}
}

// LeakSanitizer's check at exit can be recognised only by its system calls, so all are checked.
void conflict_on_new_program(struct traced *t, enum ptrace_use use)
{
	t->tracee.has_leak_check = use == PTRACE_USE_LEAK_CHECK;
	t->conflict_check = t->tracee.has_leak_check ? CHECK_ALWAYS : CHECK_NEVER;
	t->is_debugger = use == PTRACE_USE_DEBUGGER;
	if (t->is_debugger)
		check_after_fork(t);
}

void conflict_on_birth(struct traced *child, struct traced *parent)
{
	if (parent->is_debugger && child->tracee.pid != parent->tracee.pid)
		check_after_fork(parent);
	child->tracee.has_leak_check = parent->tracee.has_leak_check;
	child->is_debugger = parent->is_debugger;
	child->conflict_check = parent->conflict_check;
	child->calls_to_check = parent->calls_to_check;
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
void conflict_on_exec(struct traced *t)
{
	conflict_on_new_program(t, conflict_in_program(t->tracee.pid));
	const struct thread_state *state = NULL;
	struct proc_status status;
	char path[PATH_MAX];
	if (conflict_after_exec(t->tracee.pid, path) && proc_read_status(t->tracee.pid, &status) &&
	    (state = tracee_state(&t->tracee))) {
		t->exec_sp = state_sp(state);
		t->conflict_check = CHECK_ALWAYS;
		t->tracee.conflict = privilege_reason(t->tracer, status.comm);
	}
}

// The execve() is made at the exit of the program's first system call, by the same instruction.
void conflict_on_exit(struct traced *t)
{
	uint64_t sp = t->exec_sp;
	const struct thread_state *state = sp ? tracee_state(&t->tracee) : NULL;
	if (!state || state_sp(state) == sp) // the exit from exec itself
		return;
	t->exec_sp = 0;
	struct system_call exec = { SYS_execve };
	if (conflict_prepare_exec(t->tracee.pid, sp, state_sp(state), exec.args))
		call_replace(t, &exec);
	t->is_detaching = true;
}

// A crash handler may start a debugger, and no symbol identifies one, so its calls are checked.
void conflict_on_crash(struct traced *t)
{
	if (t->conflict_check != CHECK_ALWAYS)
		t->conflict_check = CHECK_IN_HANDLER;
}

void tracee_check_conflict(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	struct tracer *tracer = t->tracer;
	const struct system_call *call = &t->retry.call;
	if (t->abi != arch_native()->syscall_abi)
		return;
	struct conflict conflict = conflict_at_call(t->tracee.tid, call->number, call->args);
	struct traced *named =
		conflict.reason ? traced_of(tracer_find(tracer, conflict.tid)) : NULL;
	if (!named)
		return;

	if (*conflict.program)
		conflict.reason = privilege_reason(tracer, conflict.program);
	t->awaits_detaches = true;
	t->is_held = false;
	tracer->conflict_deadline_ns = tracer->now_ns + HOLD_TIMEOUT_NS;
	map_for_each(slot, &tracer->all) {
		struct traced *other = map_value(&tracer->all, slot);
		if (other != named &&
		    !(conflict.is_whole_process && other->tracee.pid == named->tracee.pid))
			continue;
		other->tracee.conflict = conflict.reason;
		if (other != t)
			tracee_detach(&other->tracee);
	}
}

void conflict_on_entry(struct traced *t)
{
	if ((t->conflict_check == CHECK_IN_HANDLER && t->retry.call.number == SYS_rt_sigreturn) ||
	    (t->conflict_check == CHECK_AFTER_FORK && !--t->calls_to_check))
		t->conflict_check = CHECK_NEVER;
	if (t->tracer->options.detaches_on_conflict)
		tracee_check_conflict(&t->tracee);
}

bool conflict_release_held(struct tracer *tracer)
{
	if (!tracer->conflict_deadline_ns)
		return false;
	map_for_each(slot, &tracer->all) {
		const struct traced *t = map_value(&tracer->all, slot);
		if (t->tracee.conflict && !t->awaits_detaches && !traced_is_zombie_leader(t) &&
		    now_ns() < tracer->conflict_deadline_ns)
			return false;
	}
	tracer->conflict_deadline_ns = 0;
	map_for_each(slot, &tracer->all) {
		struct traced *t = map_value(&tracer->all, slot);
		if (!t->awaits_detaches)
			continue;
		t->awaits_detaches = false;
		if (t->tracee.conflict) {
			t->is_detaching = true;
			t->phase = CALL_NONE; // a detach does not interrupt this call
		}
		vector_push(&tracer->to_resume, t);
	}
	return true;
}
