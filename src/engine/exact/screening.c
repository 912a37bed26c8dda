#include "engine/exact/screening.h"

#include <sys/syscall.h>

#include "target/conflict.h"
#include "target/memory.h"

// Past x86-64's red zone, but within what Go keeps free below its small stacks.
#define SCRATCH_BELOW_SP 256
#define FAULTS                                                                                 \
	(SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | \
	 SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

void screening_at_signal(struct task *task, const siginfo_t *info)
{
	task->is_screened |= info->si_signo == SIGABRT ||
			     (info->si_code > 0 && SIGNAL_BIT(info->si_signo) & FAULTS);
}

// A setuid program has lost its privilege by now. But it has done nothing yet, and its arguments
// are on its stack, so it can be run again. That exec is then seen in time.
void screening_at_exec(struct task *task)
{
	char path[PATH_MAX];
	bool has_lost = !task->is_in_call && conflict_after_exec(task->tracee->pid, path);
	const struct thread_state *state = has_lost ? tracee_state(task->tracee) : NULL;
	task->exec_sp = state ? state_sp(state) : 0;
	task->is_screened = state;
}

// The program's first call, which has just returned, shows us an instruction to use.
static void exec_again(struct tracee *tracee, uint64_t first_sp)
{
	const struct state_layout *layout = &arch_native()->state;
	const struct thread_state *current = tracee_state(tracee);
	char path[PATH_MAX];
	uint64_t argc;
	if (!current || !conflict_after_exec(tracee->pid, path) ||
	    target_read(tracee->tid, first_sp, &argc, sizeof(argc)) < sizeof(argc))
		return;
	struct thread_state state = *current;
	uint64_t path_address = state_sp(&state) - SCRATCH_BELOW_SP - strlen(path);
	uint64_t argv = first_sp + sizeof(argc);
	state.words[layout->syscall_args[0]] = path_address;
	state.words[layout->syscall_args[1]] = argv;
	state.words[layout->syscall_args[2]] = argv + (argc + 1) * sizeof(uint64_t);
	state.words[layout->syscall_number] = SYS_execve;
	state.words[layout->pc] -= arch_native()->syscall_size;
	if (target_write(tracee->tid, path_address, path, strlen(path) + 1))
		tracee_set_state(tracee, &state);
}

void screening_at_exit(struct task *task)
{
	if (task->call_number == SYS_rt_sigreturn)
		task->is_screened = false;
	if (task->exec_sp)
		exec_again(task->tracee, task->exec_sp);
	task->exec_sp = 0;
}
