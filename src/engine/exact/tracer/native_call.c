#include "engine/exact/tracer/native_call.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "engine/exact/seccomp/sandbox.h"

bool call_must_be_native(struct task *task)
{
	const uint64_t *args = task->call_args;
	switch (task->call_number) {
	case SYS_mlockall:
		return args[0] & MCL_CURRENT;
	case SYS_setrlimit:
		return (int)args[0] == RLIMIT_AS;
	case SYS_prlimit64:
		return (int)args[1] == RLIMIT_AS && args[2];
	default:
		return sandbox_call_forbids_ours(task);
	}
}

// A failed brk is not among these, since malloc then turns to mmap.
bool call_lacked_address_space(const struct task *task, int64_t result)
{
	uint64_t number = task->call_number;
	struct rlimit limit;
	return result == -ENOMEM &&
	       (number == SYS_mmap || number == SYS_mremap || number == SYS_shmat) &&
	       (prlimit(task->tracee->pid, RLIMIT_AS, NULL, &limit) < 0 ||
		limit.rlim_cur != RLIM_INFINITY);
}

// Each CPU that has a translator keeps the number of the current call in its state.
struct thread_state state_before_call(const struct task *task, struct thread_state state)
{
	const struct arch *arch = arch_native();
	state.words[arch->state.pc] -= arch->syscall_size;
	state.words[arch->state.syscall_number] = task->call_number;
	state.words[arch->state.current_syscall] = UINT64_MAX;
	return state;
}

void call_cancel(struct task *task, struct thread_state state)
{
	state.words[arch_native()->state.current_syscall] = SYS_getpid;
	tracee_set_state(task->tracee, &state);
}
