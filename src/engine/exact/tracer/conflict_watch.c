#include "engine/exact/tracer/conflict_watch.h"

#include <sys/syscall.h>

#include "target/ptrace/conflict.h"

void conflict_watch_at_signal(struct task *task, const siginfo_t *info)
{
	task->watches_conflicts |= signal_is_crash(info);
}

// A setuid program has lost its privilege by now. But it has not run yet, and its arguments are on
// its stack, so it can be executed again. We see that second exec in time to detach.
void conflict_watch_at_exec(struct task *task)
{
	char path[PATH_MAX];
	bool has_lost = !task->is_in_call && conflict_after_exec(task->tracee->pid, path);
	const struct thread_state *state = has_lost ? tracee_state(task->tracee) : NULL;
	task->exec_sp = state ? state_sp(state) : 0;
	task->watches_conflicts = state;
}

// Reuses the instruction of the program's first system call, which has just returned.
static void exec_again(struct tracee *tracee, uint64_t first_sp)
{
	const struct state_layout *layout = &arch_native()->state;
	const struct thread_state *current = tracee_state(tracee);
	uint64_t args[3];
	if (!current || !conflict_prepare_exec(tracee->pid, first_sp, state_sp(current), args))
		return;
	struct thread_state state = *current;
	for (size_t i = 0; i < ARRAY_LEN(args); i++)
		state.words[layout->syscall_args[i]] = args[i];
	state.words[layout->syscall_number] = SYS_execve;
	state.words[layout->pc] -= arch_native()->syscall_size;
	tracee_set_state(tracee, &state);
}

void conflict_watch_at_exit(struct task *task)
{
	if (task->call_number == SYS_rt_sigreturn)
		task->watches_conflicts = false;
	if (task->exec_sp)
		exec_again(task->tracee, task->exec_sp);
	task->exec_sp = 0;
}
