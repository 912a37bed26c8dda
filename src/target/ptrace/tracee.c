// Operations on one tracee: resuming, interrupting, detaching, and reading registers and signals.
#include <elf.h>
#include <sys/uio.h>

#include "base/file.h"
#include "target/ptrace/traced.h"

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

long traced_check(const struct traced *t, const char *request, long result)
{
	int code = errno;
	struct tracer *tracer = t->tracer;
	if (result >= 0 || code == ESRCH || tracer->failure)
		return result;
	tracer->failure =
		error_create(code, "look for a seccomp filter or a sandbox that forbids it",
			     "the kernel refuses %s: %m", request);
	tracer_arm_timer(tracer, now_ns());
	errno = code;
	return result;
}

// If the detach fails, the thread is dying, and its death will be reported.
static void detach_now(struct traced *t)
{
	if (traced_request(t, PTRACE_DETACH, 0, t->signal) == 0)
		traced_remove(t, (struct stop){ STOP_DETACHED });
}

static long resume(const struct traced *t)
{
	if (t->in_group_stop)
		return traced_request(t, PTRACE_LISTEN, 0, 0);
	if (t->stops_at_calls)
		return traced_request(t, PTRACE_SYSCALL, 0, t->signal);
	if (t->tracee.resume_mode == RESUME_STEP)
		return traced_request(t, PTRACE_SINGLESTEP, 0, t->signal);
	return traced_request(t, PTRACE_CONT, 0, t->signal);
}

// A thread that cannot be resumed would stay stopped until sonde exits.
static void resume_or_detach(struct traced *t)
{
	if (resume(t) < 0 && errno != ESRCH)
		detach_now(t);
}

void tracee_resume(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	if (!tracee->is_stopped || t->awaits_detaches)
		return;
	if (t->is_detaching && call_before_detach(t)) {
		detach_now(t);
	} else if (t->in_group_stop) {
		resume_or_detach(t);
	} else {
		size_t events = t->tracer->events.count;
		t->stops_at_calls = call_before_resume(t);
		// A retry has ended, and the thread must still be stopped at that STOP_EXIT.
		if (t->tracer->events.count > events) {
			t->is_held = false;
			vector_push(&t->tracer->to_resume, t);
			return;
		}
		uint64_t start_ns = now_ns();
		resume_or_detach(t);
		if (t->tracer->options.uses_idle_poll)
			idle_poll_note_resume(&t->tracer->idle_poller, tracee->pid, tracee->tid,
					      start_ns);
		if (t->is_detaching && t->phase < CALL_NEEDS_RETRY)
			tracee_interrupt(tracee);
	}
	tracee->is_stopped = t->is_held = false;
}

void tracee_hold(struct tracee *tracee)
{
	traced_of(tracee)->is_held = true;
}

void tracee_drop_signal(struct tracee *tracee)
{
	traced_of(tracee)->signal = 0;
}

void traced_force_stop(struct traced *t)
{
	t->suspect_stops = 2;
	traced_request(t, PTRACE_INTERRUPT, 0, 0);
}

void tracee_interrupt(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	t->interrupt_wanted = true;
	// A call that starts over would never finish between a timer's interrupts. Its exit stop
	// answers this interrupt instead.
	if (tracee->resume_mode != RESUME_CONT || t->is_detaching || t->phase < CALL_REWOUND ||
	    !retry_starts_over(&t->retry))
		traced_force_stop(t);
}

void tracee_detach(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	t->is_detaching = true;
	if (tracee->is_stopped)
		tracee_resume(tracee);
	else if (t->phase < CALL_NEEDS_RETRY || t->tracer->detach_mode != ATTACHED ||
		 t->tracee.conflict)
		tracee_interrupt(tracee);
}

const struct thread_state *tracee_state(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	struct iovec bytes = { &t->state, sizeof(t->state) };
	if (!t->state_size &&
	    traced_request(t, PTRACE_GETREGSET, NT_PRSTATUS, (uintptr_t)&bytes) == 0)
		t->state_size = bytes.iov_len;
	return t->state_size == arch_native()->state.count * sizeof(uint64_t) ? &t->state : NULL;
}

bool tracee_set_state(struct tracee *tracee, const struct thread_state *state)
{
	struct traced *t = traced_of(tracee);
	t->state = *state;
	t->state_size = arch_native()->state.count * sizeof(uint64_t);
	struct iovec bytes = { &t->state, t->state_size };
	return traced_request(t, PTRACE_SETREGSET, NT_PRSTATUS, (uintptr_t)&bytes) == 0;
}

bool tracee_registers(struct tracee *tracee, struct registers *ret, bool *ret_is_foreign)
{
	const struct arch *arch = arch_native();
	const struct thread_state *state = tracee_state(tracee);
	*ret_is_foreign = !state;
	if (state)
		arch_registers_of(arch, state, ret);
	else
		*ret = (struct registers){ .pc = traced_syscall_registers(traced_of(tracee)).pc };
	return traced_of(tracee)->state_size;
}

uint64_t tracee_thread_pointer(struct tracee *tracee)
{
	int8_t word = arch_native()->state.thread_pointer;
	const struct thread_state *state = tracee_state(tracee);
	if (!state || word >= 0)
		return state ? state->words[word] : 0;
	uint64_t pointer = 0;
	struct iovec bytes = { &pointer, sizeof(pointer) };
	traced_request(traced_of(tracee), PTRACE_GETREGSET, NT_ARM_TLS, (uintptr_t)&bytes);
	return pointer;
}

static uint64_t mask_after(const char *status, const char *key)
{
	return proc_number_after(status, key, 16, 0);
}

struct signal_masks traced_signals(const struct traced *t)
{
	AUTO_FREE char *status = file_text("/proc/%d/status", proc_number(t->tracee.tid));
	return (struct signal_masks){
		.are_known = strstr(status, "\nSigCgt:"),
		.pending = (mask_after(status, "\nSigPnd:") | mask_after(status, "\nShdPnd:")) &
			   ~mask_after(status, "\nSigBlk:"),
		.ignored = mask_after(status, "\nSigIgn:") |
			   (IGNORED_BY_DEFAULT & ~mask_after(status, "\nSigCgt:")),
	};
}

bool traced_may_have_signals(const struct traced *t)
{
	struct __ptrace_peeksiginfo_args own = { .nr = 1 };
	struct __ptrace_peeksiginfo_args shared = { .flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1 };
	siginfo_t info;
	return traced_try(t, PTRACE_PEEKSIGINFO, (uintptr_t)&own, (uintptr_t)&info) ||
	       traced_try(t, PTRACE_PEEKSIGINFO, (uintptr_t)&shared, (uintptr_t)&info);
}

bool traced_has_pending(const struct traced *t, bool (*matches)(const siginfo_t *info))
{
	siginfo_t info;
	for (struct __ptrace_peeksiginfo_args next = { .nr = 1 };
	     traced_request(t, PTRACE_PEEKSIGINFO, (uintptr_t)&next, (uintptr_t)&info) == 1;
	     next.off++) {
		if (matches(&info))
			return true;
	}
	return false;
}
