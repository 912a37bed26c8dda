// Follows a thread through a system call, so that it has one entry and one exit however often it is
// restarted on our account.
#include <sys/syscall.h>

#include "target/memory.h"
#include "target/meter.h"
#include "target/traced.h"

static const struct state_layout *layout(void)
{
	return &arch_native()->state;
}

static void report_entry(struct traced *t)
{
	struct stop stop = { STOP_ENTRY, .entry = { t->abi, t->repair.call.number } };
	memcpy(stop.entry.args, t->repair.call.args, sizeof(stop.entry.args));
	t->entry_reported = true;
	t->tracee.wants_exit = t->tracee.pace == PACE_SYSCALLS;
	traced_report(t, stop);
}

static bool reports_exit(const struct traced *t)
{
	return t->entry_reported && t->tracee.wants_exit;
}

static void finish(struct traced *t)
{
	if (reports_exit(t))
		traced_report(t, (struct stop){ STOP_EXIT, .result = t->repair.result });
	t->phase = CALL_NONE;
	t->entry_reported = t->tracee.wants_exit = false;
}

static void put_call(struct thread_state *state, const struct system_call *call)
{
	for (size_t i = 0; i < ARRAY_LEN(call->args); i++)
		state->words[layout()->syscall_args[i]] = call->args[i];
	state->words[layout()->syscall_number] = call->number;
}

// Makes the registers those of the original call's return.
static void restore(struct traced *t, int64_t result)
{
	const struct thread_state *current = tracee_state(&t->tracee);
	if (!current)
		return;
	struct thread_state state = *current;
	put_call(&state, &t->repair.call);
	state.words[layout()->syscall_number] = t->resume_number;
	state.words[layout()->syscall_result] = result;
	state.words[layout()->pc] = t->resume_pc;
	if (layout()->current_syscall >= 0)
		state.words[layout()->current_syscall] = t->repair.call.number;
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
	put_call(&state, call);
	state.words[layout()->pc] -= arch_native()->syscall_size;
	tracee_set_state(&t->tracee, &state);
}

void call_replace(struct traced *t, const struct system_call *call)
{
	const struct thread_state *state = tracee_state(&t->tracee);
	if (state)
		rewind_to(t, *state, call);
}

// Another thread may have taken the signal that woke this one.
static bool was_disturbed(struct traced *t)
{
	if (t->stops_under_suspicion || t->tracer->ignored_signal_ns >= t->repair.started_ns)
		return true;
	if (!traced_may_have_signals(t))
		return false;
	struct signal_masks signals = traced_signals(t);
	return signals.are_known ? signals.pending & signals.ignored : t->blind_repeats++ < 2;
}

// Only where the call's number has a register of its own can a restart be undone at any stop.
static bool replaces_restart(struct traced *t)
{
	return layout()->current_syscall >= 0 && repair_replaces_restart(&t->repair);
}

void call_at_entry(struct traced *t, bool is_seccomp)
{
	bool is_second_stop = is_seccomp && t->was_watched;
	if (is_second_stop)
		return;
	if (t->phase == CALL_RESTARTING) {
		t->phase = CALL_ENTERED;
		return;
	}
	if (t->phase == CALL_REWOUND) {
		t->phase = CALL_REPEATING;
		if (!t->entry_reported && t->tracee.pace == PACE_SYSCALLS)
			report_entry(t);
		return;
	}
	if (!traced_read_entry(t, &t->abi, &t->repair.call))
		return;
	t->phase = CALL_ENTERED;
	t->repair.started_ns = t->tracer->now_ns;
	t->entry_was_seen = true;
	t->first_argument_differs = false;
	t->blind_repeats = 0;
	t->settled_pc = 0;
	if (t->tracee.pace != PACE_FREE || t->screening == SCREEN_NOTHING)
		report_entry(t);
	yield_at_entry(t);
}

void call_at_exit(struct traced *t)
{
	int64_t result;
	if (!traced_read_result(t, &result))
		return;
	enum repair_need need = REPAIR_NONE;
	bool is_native = t->abi == arch_native()->syscall_abi;
	t->at_call_exit = true;
	if (t->phase == CALL_REPEATING) {
		need = repair_advance(&t->repair, result);
		restore(t, t->repair.result);
	} else if (t->phase == CALL_ENTERED) {
		t->repair.result = result;
		// What rt_sigreturn seems to return is a register of the interrupted code.
		if (result_means_restart(result) &&
		    !(is_native && t->repair.call.number == SYS_rt_sigreturn)) {
			t->phase = is_native && replaces_restart(t) ? CALL_CUT : CALL_RESTARTING;
			return;
		}
		need = is_native ? repair_begin(&t->repair) : REPAIR_NONE;
	}
	if ((need == REPAIR_NEEDED || (need == REPAIR_IF_DISTURBED && was_disturbed(t))) &&
	    repair_confirm(&t->repair))
		t->phase = CALL_CUT;
	else
		finish(t);
	yield_at_exit(t);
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
	// Without a number, an EINTR could also be what a signal handler has just returned to.
	bool may_be_cut = repair_is_listed(ret->number) ||
			  (has_number && (int64_t)ret->number >= 0 &&
			   (int64_t)state->words[layout()->syscall_result] == -EINTR);
	return may_be_cut && is_after_syscall(t, state->words[layout()->pc]) &&
	       (has_number || traced_recover_first_argument(t, ret));
}

// The wait in which the caller saw it is this one only if it has run once since: to get here.
static uint64_t latest_start(const struct traced *t)
{
	const struct tracee *tracee = &t->tracee;
	struct meter meter;
	struct activity activity;
	meter_init(&meter, tracee->pid, tracee->tid);
	bool is_same_wait = tracee->seen_waiting.time_ns && meter_activity(&meter, &activity) &&
			    activity.runs == tracee->seen_waiting.runs + 1;
	meter_deinit(&meter);
	return is_same_wait ? tracee->seen_waiting.time_ns : t->tracer->now_ns;
}

// For a thread that did not stop at the call's exit.
static void look_back(struct traced *t)
{
	const struct thread_state *state = tracee_state(&t->tracee);
	if (!state)
		return;
	if (state->words[layout()->pc] == t->settled_pc && state_sp(state) == t->settled_sp)
		return;
	if (state_sp(state) >= t->settled_sp) // not in that signal's handler
		t->settled_pc = 0;

	struct system_call call;
	int64_t result = (int64_t)state->words[layout()->syscall_result];
	if (!read_returning_call(t, state, &call))
		return;
	// If in doubt we take the call to be younger than it is: a timeout may be late, not early.
	t->entry_was_seen &= memcmp(&call, &t->repair.call, sizeof(call)) == 0;
	if (!t->entry_was_seen)
		t->repair.started_ns = latest_start(t);
	t->abi = arch_native()->syscall_abi;
	t->repair.call = call;
	t->repair.result = result;
	if (result_means_restart(result) ?
		    replaces_restart(t) :
		    repair_begin(&t->repair) != REPAIR_NONE && repair_confirm(&t->repair))
		t->phase = CALL_CUT;
}

// A later stop must not take the same result for our doing: the stops of job control, or the return
// from the handler, which some CPUs do not tell from that of the call.
static void settle(struct traced *t)
{
	const struct thread_state *state = tracee_state(&t->tracee);
	if (state && (t->in_group_stop || layout()->current_syscall < 0)) {
		t->settled_pc = state->words[layout()->pc];
		t->settled_sp = state_sp(state);
	}
}

void call_at_interruption(struct traced *t, bool is_real)
{
	if (t->phase == CALL_REWOUND) {
		restore(t, t->repair.result);
		t->phase = CALL_CUT;
	}
	if (!is_real) {
		if (t->phase == CALL_NONE && !t->was_watched)
			look_back(t);
		return;
	}
	if (t->phase == CALL_CUT || (t->phase == CALL_RESTARTING && !t->in_group_stop))
		finish(t);
	if (t->tracee.pace != PACE_SYSCALLS)
		settle(t);
}

void call_at_unknown_signal(struct traced *t)
{
	t->blind_repeats = 0;
	call_at_interruption(t, false);
	const struct thread_state *state = t->phase == CALL_NONE ? NULL : tracee_state(&t->tracee);
	if (state) {
		t->probed_sp = state_sp(state);
		traced_nudge(t);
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
	if (t->phase == CALL_CUT || t->phase == CALL_RESTARTING)
		return true;
	// Some CPUs stop a thread only once it has been moved back to start its call again.
	if (state && layout()->current_syscall < 0)
		return is_after_syscall(t,
					state->words[layout()->pc] + arch_native()->syscall_size);
	return state && result_means_restart((int64_t)state->words[layout()->syscall_result]);
}

bool call_before_resume(struct traced *t)
{
	if (t->probed_sp)
		return true;
	// The caller has begun to watch in the middle of a call, and wants to see it return.
	if (t->at_event && t->phase == CALL_NONE && t->tracee.pace == PACE_SYSCALLS) {
		t->phase = CALL_ENTERED;
		t->repair.call.number = UINT64_MAX;
		t->entry_reported = t->tracee.wants_exit = true;
	}
	if (t->phase == CALL_CUT) {
		const struct thread_state *state = tracee_state(&t->tracee);
		struct system_call step;
		if (state && repair_next(&t->repair, state_sp(state) - SCRATCH_BELOW_SP, &step)) {
			rewind_to(t, *state, &step);
			t->phase = CALL_REWOUND;
			tracer_wake_by(t->tracer, t->repair.deadline_ns);
			t->first_argument_differs = step.args[0] != t->repair.call.args[0];
		} else {
			// Its time may have run out, which changes the result.
			if (state) {
				note_return_point(t, state);
				restore(t, t->repair.result);
			}
			finish(t);
		}
	}
	if (t->phase == CALL_REWOUND || t->phase == CALL_REPEATING || reports_exit(t) ||
	    t->tracee.pace == PACE_SYSCALLS || t->screening != SCREEN_NOTHING)
		return true;
	t->phase = CALL_NONE;
	t->entry_reported = false;
	return false;
}

static bool is_worth_finishing(const struct traced *t)
{
	const struct tracer *tracer = t->tracer;
	if (t->tracee.conflict || tracer->urgency != LEAVING)
		return !t->tracee.conflict && tracer->urgency == STAYING;
	return t->repair.result >= 0 &&
	       now_ns() - MAX(t->repair.progress_ns, tracer->leaving_ns) < STALL_NS;
}

bool call_before_detach(struct traced *t)
{
	// Detaching looks like a signal, which would cut a call short that has yet to run.
	if (t->phase == CALL_ENTERED || t->phase == CALL_REPEATING || t->probed_sp)
		return false;
	if (t->phase == CALL_CUT && is_worth_finishing(t))
		return false;
	t->tracer->left_short += t->phase == CALL_CUT && t->repair.result >= 0;
	const struct thread_state *state = tracee_state(&t->tracee);
	if (t->phase != CALL_CUT || t->repair.result != -EINTR || !state)
		return true;
	// With nobody left to restore its arguments, the call starts again with its whole timeout.
	// Where the kernel can do that, it also gives way to a signal handler. Where the result
	// overwrites the first argument, it would restart with that of the repair's last step.
	if ((t->at_call_exit && !t->first_argument_differs) || layout()->current_syscall >= 0) {
		note_return_point(t, state);
		restore(t, -ERESTARTNOHAND);
	} else {
		rewind_to(t, *state, &t->repair.call);
	}
	return true;
}
