#include "target/ptrace/control.h"

#include <sched.h>
#include <sys/wait.h>

#include "target/procfs/memory.h"
#include "target/ptrace/traced.h"

#define STEP_TIMEOUT_NS (100 * NS_PER_MS)

static bool is_in_kernel_work(const struct traced *t)
{
	return t->phase == CALL_ENTERED || t->phase == CALL_RETRYING || t->at_event || t->signal;
}

bool tracee_was_killed(struct tracee *tracee)
{
	unsigned long message;
	return !tracee->is_stopped ||
	       traced_request(traced_of(tracee), PTRACE_GETEVENTMSG, 0, (uintptr_t)&message) < 0;
}

// gVisor lacks PTRACE_PEEKSIGINFO.
static bool shows_pending_signals(struct tracee *tracee)
{
	struct __ptrace_peeksiginfo_args none = { 0 };
	return traced_try(traced_of(tracee), PTRACE_PEEKSIGINFO, (uintptr_t)&none, 0) == 0;
}

static bool is_from_seccomp(const siginfo_t *info)
{
	return info->si_signo == SIGSYS && info->si_code > 0;
}

bool tracee_resumes_at_pc(struct tracee *tracee)
{
	const struct traced *t = traced_of(tracee);
	const struct state_layout *layout = &arch_native()->state;
	const struct thread_state *state = tracee_state(tracee);
	if (!state || t->phase != CALL_NONE || is_in_kernel_work(t))
		return false;
	// A call that seccomp traps returns its own number, and a fatal SIGSYS causes no stop.
	if (t->at_call_exit && t->retry.result == (int64_t)t->retry.call.number &&
	    shows_pending_signals(tracee) && traced_has_pending(t, is_from_seccomp))
		return false;
	// On aarch64, the kernel has moved pc back for a restart by the time of the stop.
	return layout->current_syscall < 0 || (int64_t)state->words[layout->current_syscall] < 0 ||
	       !result_means_restart((int64_t)state->words[layout->syscall_result]);
}

void tracee_set_exitkill(struct tracee *tracee, bool is_on)
{
	const struct traced *t = traced_of(tracee);
	uintptr_t more = is_on ? PTRACE_O_EXITKILL | PTRACE_O_TRACEEXIT : 0;
	traced_request(t, PTRACE_SETOPTIONS, 0, tracer_ptrace_options(t->tracer) | more);
}

long tracee_read_filter(struct tracee *tracee, size_t index, struct sock_filter *ret)
{
	long count =
		traced_try(traced_of(tracee), PTRACE_SECCOMP_GET_FILTER, index, (uintptr_t)ret);
	return count < 0 ? -errno : count;
}

void tracee_set_siginfo(struct tracee *tracee, const siginfo_t *info)
{
	traced_request(traced_of(tracee), PTRACE_SETSIGINFO, 0, (uintptr_t)info);
}

uint64_t tracee_signal_mask(struct tracee *tracee)
{
	uint64_t mask = 0;
	traced_request(traced_of(tracee), PTRACE_GETSIGMASK, sizeof(mask), (uintptr_t)&mask);
	return mask;
}

void tracee_set_signal_mask(struct tracee *tracee, uint64_t mask)
{
	traced_request(traced_of(tracee), PTRACE_SETSIGMASK, sizeof(mask), (uintptr_t)&mask);
}

bool tracee_takes_signal(struct tracee *tracee, int number)
{
	struct signal_masks masks = traced_signals(traced_of(tracee));
	return masks.are_known &&
	       !((tracee_signal_mask(tracee) | masks.ignored) & SIGNAL_BIT(number));
}

bool tracee_has_step_pending(struct tracee *tracee, uint64_t step_pc)
{
	if (shows_pending_signals(tracee))
		return traced_has_pending(traced_of(tracee), signal_is_step);
	const struct thread_state *state = tracee_state(tracee);
	return state && state->words[arch_native()->state.pc] != step_pc;
}

// A stepping tracee stops after one instruction, and stays stopped until we resume it.
bool tracee_await_other_steps(struct tracee *tracee)
{
	uint64_t deadline_ns = now_ns() + STEP_TIMEOUT_NS;
	size_t cursor = 0;
	for (struct tracee *other; (other = tracer_each(traced_of(tracee)->tracer, &cursor));) {
		if (other->is_stopped || other->resume_mode != RESUME_STEP)
			continue;
		while (proc_thread_is_busy(other->tid)) {
			if (now_ns() > deadline_ns)
				return false;
			sched_yield();
		}
	}
	return true;
}

static void find_instruction(void *context, const struct target_mapping *mapping)
{
	struct injection *injection = context;
	const struct arch *arch = arch_native();
	uint8_t bytes[KIB(8)];
	// Another thread could unmap any other code, so the vDSO is the best place.
	if (!mapping->executable || mapping->writable ||
	    (injection->instruction && !string_equal(mapping->path, "[vdso]")))
		return;
	size_t size = target_read(injection->tracee->tid, mapping->start, bytes,
				  MIN(sizeof(bytes), mapping->size));
	struct code code = { { bytes, size }, mapping->start };
	for (uint64_t end = mapping->start + size; end > mapping->start; end--) {
		if (arch->follows_syscall(code, end)) {
			injection->instruction = end - arch->syscall_size;
			return;
		}
	}
}

bool injection_begin(struct injection *injection, struct tracee *tracee)
{
	const struct thread_state *state = tracee->is_stopped ? tracee_state(tracee) : NULL;
	*injection = (struct injection){ .tracee = tracee };
	if (!state || is_in_kernel_work(traced_of(tracee)))
		return false;
	proc_each_mapping(tracee->tid, find_instruction, injection);
	if (!injection->instruction)
		return false;
	injection->saved = *state;
	injection->scratch = state_sp(state) - SCRATCH_BELOW_SP;
	injection->saved_mask = tracee_signal_mask(tracee);
	tracee_set_signal_mask(tracee, UINT64_MAX);
	return true;
}

static bool has_traced_threads(const struct tracee *tracee)
{
	const struct tracer *tracer = ((const struct traced *)tracee)->tracer;
	size_t cursor = 0;
	for (const struct tracee *other; (other = tracer_each(tracer, &cursor));) {
		if (other != tracee && other->pid == tracee->tid)
			return true;
	}
	return false;
}

// A thread group leader's death is reported only after its other threads', which may be stopped
// until we resume them. So a wait for a leader must not block.
static siginfo_t peek_at_next_event(const struct tracee *tracee)
{
	int flags = WEXITED | WNOWAIT | __WALL | (has_traced_threads(tracee) ? WNOHANG : 0);
	siginfo_t info = { 0 };
	while (TEMP_FAILURE_RETRY(waitid(P_PID, tracee->tid, &info, flags)) == 0 && !info.si_pid &&
	       proc_state(tracee->tid) != 'Z')
		nanosleep(&(struct timespec){ .tv_nsec = 20 * NS_PER_US }, NULL);
	return info;
}

// gVisor's waitid() does not tell one kind of stop from another.
static bool is_exit_stop(const struct traced *t, const siginfo_t *found)
{
	siginfo_t stop = { .si_code = found->si_status };
	if (found->si_code != CLD_TRAPPED)
		traced_try(t, PTRACE_GETSIGINFO, 0, (uintptr_t)&stop);
	return stop.si_code >> 8 == PTRACE_EVENT_EXIT;
}

// Returns the status of the next stop, or 0 if the thread is exiting; wait.c handles that.
static int run_to_stop(struct injection *injection, int request)
{
	struct traced *t = traced_of(injection->tracee);
	siginfo_t info = { 0 };
	int status = 0;
	if (!injection->is_broken && traced_request(t, request, 0, 0) == 0)
		info = peek_at_next_event(&t->tracee);
	if (waitid_found_stop(&info) && !is_exit_stop(t, &info))
		waitpid(t->tracee.tid, &status, __WALL);
	t->state_size = 0;
	injection->is_broken = !status || !WIFSTOPPED(status);
	if (injection->is_broken) {
		t->tracee.is_stopped = false;
		return 0;
	}
	if (status >> 16 == PTRACE_EVENT_STOP)
		t->in_group_stop = WSTOPSIG(status) != SIGTRAP;
	else if (!(status >> 16) && WSTOPSIG(status) == SIGSTOP) // the one that cannot be blocked
		injection->held_signal = SIGSTOP;
	return status;
}

int64_t injection_call(struct injection *injection, uint64_t number, const uint64_t args[6])
{
	const struct state_layout *layout = &arch_native()->state;
	struct thread_state state = injection->saved;
	struct system_call call = { number };
	memcpy(call.args, args, sizeof(call.args));
	state_put_call(&state, &call);
	state.words[layout->pc] = injection->instruction;
	if (layout->current_syscall >= 0)
		state.words[layout->current_syscall] = UINT64_MAX;
	if (injection->is_broken || !tracee_set_state(injection->tracee, &state))
		return -ESRCH;
	for (int stops = 0; stops < 2;) {
		int status = run_to_stop(injection, PTRACE_SYSCALL);
		if (!status)
			return -ESRCH;
		if (WSTOPSIG(status) == SIGSYS || WSTOPSIG(status) == SIGSEGV)
			return -EPERM;
		stops += WSTOPSIG(status) == SYSCALL_STOP;
	}
	const struct thread_state *after = tracee_state(injection->tracee);
	return after ? (int64_t)after->words[layout->syscall_result] : -ESRCH;
}

// Leaves the tracee in a PTRACE_EVENT_STOP, from which the kernel restarts an interrupted call and
// keeps a group-stop in force.
void injection_end(struct injection *injection)
{
	struct traced *t = traced_of(injection->tracee);
	traced_request(t, PTRACE_INTERRUPT, 0, 0);
	if (!run_to_stop(injection, PTRACE_CONT))
		return;
	t->at_call_exit = false;
	tracee_set_state(&t->tracee, &injection->saved);
	tracee_set_signal_mask(&t->tracee, injection->saved_mask);
	if (injection->held_signal)
		tgkill(t->tracee.pid, t->tracee.tid, injection->held_signal);
}
