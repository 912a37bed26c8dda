// Handles syscall stops, so that a call has one entry and one exit however often tracing makes the
// kernel restart it or makes us retry it.
#include <sys/syscall.h>

#include "target/procfs/memory.h"
#include "target/procfs/thread_stats.h"
#include "target/ptrace/traced.h"

static const struct state_layout *layout(void)
{
	return &arch_native()->state;
}

// Linux before 5.3 and gVisor lack this request, and there the answer comes from the registers.
static bool ask_kernel(const struct traced *t, struct __ptrace_syscall_info *ret)
{
	struct tracer *tracer = t->tracer;
	if (tracer->lacks_syscall_info)
		return false;
	long size = traced_try(t, PTRACE_GET_SYSCALL_INFO, sizeof(*ret), (uintptr_t)ret);
	tracer->lacks_syscall_info = size < 0 && errno != ESRCH;
	return size > 0;
}

// These two are for a syscall stop, and fail if the thread has been killed.
static bool read_entry(struct traced *t, uint32_t *ret_abi, struct system_call *ret)
{
	const struct arch *arch = arch_native();
	struct __ptrace_syscall_info info;
	if (ask_kernel(t, &info)) {
		*ret_abi = info.arch;
		ret->number = (uint32_t)info.entry.nr;
		memcpy(ret->args, info.entry.args, sizeof(ret->args));
		return true;
	}
	const struct thread_state *state = tracee_state(&t->tracee);
	if (!t->state_size)
		return false;
	uint8_t bytes[4];
	struct span instruction = { bytes };
	if (state)
		instruction.size = target_read(t->tracee.tid,
					       state->words[arch->state.pc] - arch->syscall_size,
					       bytes, arch->syscall_size);
	struct syscall_registers call =
		arch_syscall_registers(arch, &t->state, t->state_size, instruction);
	*ret_abi = call.abi;
	ret->number = (uint32_t)call.number;
	memcpy(ret->args, call.args, sizeof(ret->args));
	return true;
}

static bool read_result(struct traced *t, int64_t *ret)
{
	struct __ptrace_syscall_info info;
	if (ask_kernel(t, &info)) {
		*ret = info.exit.rval;
		return true;
	}
	tracee_state(&t->tracee);
	if (!t->state_size)
		return false;
	*ret = traced_syscall_registers(t).result;
	return true;
}

// For a later stop, where the result has overwritten the first argument.
// PTRACE_GET_SYSCALL_INFO gives the original first argument at a seccomp stop, which the kernel
// recognises only by its siginfo, so we fake that. /proc would show the argument only after the
// call's number was set again, and on some kernels setting the number overwrites it.
static bool recover_first_argument(const struct traced *t, struct system_call *call)
{
	siginfo_t real, seccomp_stop = { .si_signo = SIGTRAP,
					 .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info info = { 0 };
	if (traced_request(t, PTRACE_GETSIGINFO, 0, (uintptr_t)&real) < 0)
		return false;
	traced_request(t, PTRACE_SETSIGINFO, 0, (uintptr_t)&seccomp_stop);
	ask_kernel(t, &info);
	traced_request(t, PTRACE_SETSIGINFO, 0, (uintptr_t)&real);
	call->args[0] = info.seccomp.args[0];
	return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

static void report_entry(struct traced *t)
{
	struct stop stop = { STOP_ENTRY, .entry = { t->abi, t->retry.call.number } };
	memcpy(stop.entry.args, t->retry.call.args, sizeof(stop.entry.args));
	t->entry_reported = true;
	t->tracee.wants_exit = t->tracee.resume_mode == RESUME_SYSCALL;
	traced_report(t, stop);
}

static bool reports_exit(const struct traced *t)
{
	return t->entry_reported && t->tracee.wants_exit;
}

static void finish(struct traced *t)
{
	if (reports_exit(t))
		traced_report(t, (struct stop){ STOP_EXIT, .result = t->retry.result });
	t->phase = CALL_NONE;
	t->entry_reported = t->tracee.wants_exit = false;
}

// Makes the registers those of the original call's return.
static void restore(struct traced *t, int64_t result)
{
	const struct thread_state *current = tracee_state(&t->tracee);
	if (!current)
		return;
	struct thread_state state = *current;
	state_put_call(&state, &t->retry.call);
	state.words[layout()->syscall_number] = t->resume_number;
	state.words[layout()->syscall_result] = result;
	state.words[layout()->pc] = t->resume_pc;
	if (layout()->current_syscall >= 0)
		state.words[layout()->current_syscall] = t->retry.call.number;
	tracee_set_state(&t->tracee, &state);
}

static void note_return_point(struct traced *t, const struct thread_state *state)
{
	t->resume_pc = state->words[layout()->pc];
	t->resume_number = state->words[layout()->syscall_number];
}

static void rewind_to(struct traced *t, struct thread_state state, const struct system_call *call)
{
	note_return_point(t, &state);
	state_put_call(&state, call);
	state.words[layout()->pc] -= arch_native()->syscall_size;
	tracee_set_state(&t->tracee, &state);
}

void call_replace(struct traced *t, const struct system_call *call)
{
	const struct thread_state *state = tracee_state(&t->tracee);
	if (state)
		rewind_to(t, *state, call);
}

// Whether our interrupt or an ignored signal may have woken the thread. Another thread may have
// dequeued that signal since.
static bool was_woken_by_tracing(struct traced *t)
{
	if (t->suspect_stops || t->tracer->ignored_signal_ns >= t->retry.started_ns)
		return true;
	if (!traced_may_have_signals(t))
		return false;
	struct signal_masks signals = traced_signals(t);
	return signals.are_known ? signals.pending & signals.ignored : t->blind_retries++ < 2;
}

// A restart can be cancelled at any stop only on CPUs with a register like orig_rax.
static bool replaces_restart(struct traced *t)
{
	return layout()->current_syscall >= 0 && retry_replaces_restart(&t->retry);
}

void call_at_entry(struct traced *t, bool is_seccomp)
{
	bool is_second_stop = is_seccomp && t->stops_at_calls;
	if (is_second_stop)
		return;
	if (t->phase == CALL_RESTARTING) {
		t->phase = CALL_ENTERED;
		return;
	}
	if (t->phase == CALL_REWOUND) {
		t->phase = CALL_RETRYING;
		if (!t->entry_reported && t->tracee.resume_mode == RESUME_SYSCALL)
			report_entry(t);
		return;
	}
	if (!read_entry(t, &t->abi, &t->retry.call))
		return;
	t->phase = CALL_ENTERED;
	t->retry.started_ns = t->tracer->now_ns;
	t->entry_was_seen = true;
	t->first_argument_differs = false;
	t->blind_retries = 0;
	t->signalled_pc = 0;
	if (t->tracee.resume_mode != RESUME_CONT || t->conflict_check == CHECK_NEVER)
		report_entry(t);
	conflict_on_entry(t);
}

void call_at_exit(struct traced *t)
{
	int64_t result;
	if (!read_result(t, &result))
		return;
	enum retry_need need = RETRY_NONE;
	bool is_native = t->abi == arch_native()->syscall_abi;
	t->at_call_exit = true;
	if (t->phase == CALL_RETRYING) {
		need = retry_advance(&t->retry, result);
		restore(t, t->retry.result);
	} else if (t->phase == CALL_ENTERED) {
		t->retry.result = result;
		// What rt_sigreturn seems to return is a register of the interrupted code.
		if (result_means_restart(result) &&
		    !(is_native && t->retry.call.number == SYS_rt_sigreturn)) {
			t->phase = is_native && replaces_restart(t) ? CALL_NEEDS_RETRY :
								      CALL_RESTARTING;
			return;
		}
		need = is_native ? retry_begin(&t->retry) : RETRY_NONE;
	}
	if ((need == RETRY_NEEDED || (need == RETRY_IF_WOKEN && was_woken_by_tracing(t))) &&
	    retry_confirm(&t->retry))
		t->phase = CALL_NEEDS_RETRY;
	else
		finish(t);
	conflict_on_exit(t);
}

static bool is_after_syscall(const struct traced *t, uint64_t pc)
{
	const struct arch *arch = arch_native();
	uint8_t bytes[4];
	uint64_t start = pc - arch->syscall_size;
	size_t size = target_read(t->tracee.tid, start, bytes, arch->syscall_size);
	return arch->follows_syscall((struct code){ { bytes, size }, start }, pc);
}

// The call that the thread is returning from, if any.
static bool read_returning_call(struct traced *t, const struct thread_state *state,
				struct system_call *ret)
{
	bool has_number = layout()->current_syscall >= 0;
	ret->number =
		state->words[has_number ? layout()->current_syscall : layout()->syscall_number];
	for (size_t i = 0; i < ARRAY_LEN(ret->args); i++)
		ret->args[i] = state->words[layout()->syscall_args[i]];
	// Without orig_rax, an EINTR could also be a value that rt_sigreturn has just restored.
	bool may_need_retry = retry_is_listed(ret->number) ||
			      (has_number && (int64_t)ret->number >= 0 &&
			       (int64_t)state->words[layout()->syscall_result] == -EINTR);
	return may_need_retry && is_after_syscall(t, state->words[layout()->pc]) &&
	       (has_number || recover_first_argument(t, ret));
}

// The latest time at which the current call can have begun. The wait in `seen_waiting` is this call
// only if the thread has been scheduled exactly once since, to reach this stop.
static uint64_t latest_start(const struct traced *t)
{
	const struct tracee *tracee = &t->tracee;
	AUTO(thread_stats_deinit) struct thread_stats stats;
	struct activity activity;
	thread_stats_init(&stats, tracee->pid, tracee->tid);
	bool is_same_wait = tracee->seen_waiting.time_ns && thread_activity(&stats, &activity) &&
			    activity.runs == tracee->seen_waiting.runs + 1;
	return is_same_wait ? tracee->seen_waiting.time_ns : t->tracer->now_ns;
}

// Starts a retry, if one is needed, for a thread that was running without syscall stops.
static void recover_interrupted_call(struct traced *t)
{
	const struct thread_state *state = tracee_state(&t->tracee);
	if (!state)
		return;
	if (state->words[layout()->pc] == t->signalled_pc && state_sp(state) == t->signalled_sp)
		return;
	if (state_sp(state) >= t->signalled_sp) // not in that signal's handler
		t->signalled_pc = 0;

	struct system_call call;
	int64_t result = (int64_t)state->words[layout()->syscall_result];
	if (!read_returning_call(t, state, &call))
		return;
	// If in doubt we take the call to be younger than it is: a timeout may be late, not early.
	t->entry_was_seen &= memcmp(&call, &t->retry.call, sizeof(call)) == 0;
	if (!t->entry_was_seen)
		t->retry.started_ns = latest_start(t);
	t->abi = arch_native()->syscall_abi;
	t->retry.call = call;
	t->retry.result = result;
	if (result_means_restart(result) ?
		    replaces_restart(t) :
		    retry_begin(&t->retry) != RETRY_NONE && retry_confirm(&t->retry))
		t->phase = CALL_NEEDS_RETRY;
}

// Records that a real signal has ended the call, so that no later stop retries it: a group-stop, or
// a stop after the handler's return, which on aarch64 looks like the call's own return.
static void note_real_signal(struct traced *t)
{
	const struct thread_state *state = tracee_state(&t->tracee);
	if (state && (t->in_group_stop || layout()->current_syscall < 0)) {
		t->signalled_pc = state->words[layout()->pc];
		t->signalled_sp = state_sp(state);
	}
}

void call_at_interruption(struct traced *t, bool is_real)
{
	if (t->phase == CALL_REWOUND) {
		restore(t, t->retry.result);
		t->phase = CALL_NEEDS_RETRY;
	}
	if (!is_real) {
		if (t->phase == CALL_NONE && !t->stops_at_calls)
			recover_interrupted_call(t);
		return;
	}
	if (t->phase == CALL_NEEDS_RETRY || (t->phase == CALL_RESTARTING && !t->in_group_stop))
		finish(t);
	if (t->tracee.resume_mode != RESUME_SYSCALL)
		note_real_signal(t);
}

void call_at_unknown_signal(struct traced *t)
{
	t->blind_retries = 0;
	call_at_interruption(t, false);
	const struct thread_state *state = t->phase == CALL_NONE ? NULL : tracee_state(&t->tracee);
	if (state) {
		t->probed_sp = state_sp(state);
		traced_force_stop(t);
	}
}

void call_end_probe(struct traced *t)
{
	const struct thread_state *state = t->probed_sp ? tracee_state(&t->tracee) : NULL;
	if (state && state_sp(state) != t->probed_sp)
		finish(t);
	t->probed_sp = 0;
}

bool tracee_was_blocked(struct tracee *tracee)
{
	struct traced *t = traced_of(tracee);
	const struct thread_state *state = tracee_state(tracee);
	if (t->phase == CALL_NEEDS_RETRY || t->phase == CALL_RESTARTING)
		return true;
	// On aarch64, pc has already been moved back to the call's instruction for a restart.
	if (state && layout()->current_syscall < 0)
		return is_after_syscall(t,
					state->words[layout()->pc] + arch_native()->syscall_size);
	return state && result_means_restart((int64_t)state->words[layout()->syscall_result]);
}

bool call_before_resume(struct traced *t)
{
	if (t->probed_sp)
		return true;
	// The caller has turned syscall stops on in the middle of a call, and wants its exit.
	if (t->at_event && t->phase == CALL_NONE && t->tracee.resume_mode == RESUME_SYSCALL) {
		t->phase = CALL_ENTERED;
		t->retry.call.number = UINT64_MAX;
		t->entry_reported = t->tracee.wants_exit = true;
	}
	if (t->phase == CALL_NEEDS_RETRY) {
		const struct thread_state *state = tracee_state(&t->tracee);
		struct system_call step;
		if (state && retry_next(&t->retry, state_sp(state) - SCRATCH_BELOW_SP, &step)) {
			rewind_to(t, *state, &step);
			t->phase = CALL_REWOUND;
			tracer_arm_timer(t->tracer, t->retry.deadline_ns);
			t->first_argument_differs = step.args[0] != t->retry.call.args[0];
		} else {
			// The timeout may have expired, which changes the result.
			if (state) {
				note_return_point(t, state);
				restore(t, t->retry.result);
			}
			finish(t);
		}
	}
	if (t->phase == CALL_REWOUND || t->phase == CALL_RETRYING || reports_exit(t) ||
	    t->tracee.resume_mode == RESUME_SYSCALL || t->conflict_check != CHECK_NEVER)
		return true;
	t->phase = CALL_NONE;
	t->entry_reported = false;
	return false;
}

static bool is_worth_finishing(const struct traced *t)
{
	const struct tracer *tracer = t->tracer;
	if (t->tracee.conflict || tracer->detach_mode != DETACHING)
		return !t->tracee.conflict && tracer->detach_mode == ATTACHED;
	return t->retry.result >= 0 &&
	       now_ns() - MAX(t->retry.progress_ns, tracer->detach_start_ns) < STALL_NS;
}

bool call_before_detach(struct traced *t)
{
	// A detach wakes the thread like a signal, and would interrupt a call that has yet to run.
	if (t->phase == CALL_ENTERED || t->phase == CALL_RETRYING || t->probed_sp)
		return false;
	if (t->phase == CALL_NEEDS_RETRY && is_worth_finishing(t))
		return false;
	t->tracer->short_transfers += t->phase == CALL_NEEDS_RETRY && t->retry.result >= 0;
	const struct thread_state *state = tracee_state(&t->tracee);
	if (t->phase != CALL_NEEDS_RETRY || t->retry.result != -EINTR || !state)
		return true;
	// After the detach nobody can restore the arguments, so the call starts again with its
	// whole timeout. A restart by the kernel is best, since a signal handler cancels it. But
	// where the result overwrites the first argument, the kernel would reuse the last step's.
	if ((t->at_call_exit && !t->first_argument_differs) || layout()->current_syscall >= 0) {
		note_return_point(t, state);
		restore(t, -ERESTARTNOHAND);
	} else {
		rewind_to(t, *state, &t->retry.call);
	}
	return true;
}
