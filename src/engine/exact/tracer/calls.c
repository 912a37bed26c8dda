#include "engine/exact/tracer/calls.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "engine/exact/seccomp/sandbox.h"
#include "target/procfs/proc.h"
#include "target/ptrace/conflict.h"

static bool is_memory_file(pid_t tid, int fd)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", proc_number(tid), fd);
	char file[64] = "";
	return readlink(path, file, sizeof(file) - 1) > 0 && fnmatch("/proc/*/mem", file, 0) == 0;
}

// Through /proc/self/mem, a program can patch code that is read-only.
static void follow_open(struct executor *executor, struct task *task, uint64_t flags, int64_t fd)
{
	if (fd <= 0 || (flags & O_ACCMODE) == O_RDONLY || task->space->writes_through_proc ||
	    !is_memory_file(task->tracee->tid, (int)fd))
		return;
	task->space->writes_through_proc = true;
	executor->ops->remap(task->space, 0, UINT64_MAX, true);
}

bool remapping_follow(struct executor *executor, struct task *task, int64_t result)
{
	const uint64_t *args = task->call_args;
	uint64_t start = args[0], size = args[1];
	bool may_add_code = args[2] & PROT_EXEC;
	switch (task->call_number) {
	case SYS_mmap:
		start = result > 0 ? (uint64_t)result : start;
		size = result > 0 || args[3] & MAP_FIXED ? size : 0;
		break;
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		break;
	case SYS_madvise:
		size = args[2] == MADV_DONTNEED ? size : 0;
		__attribute__((fallthrough));
	case SYS_munmap:
		may_add_code = false;
		break;
	case SYS_mremap:
		may_add_code = false;
		if (args[3] & MREMAP_FIXED)
			executor->ops->remap(task->space, args[4], args[2], false);
		break;
	case SYS_shmat:
		may_add_code = args[2] & SHM_EXEC;
		size = 0;
		break;
#ifdef SYS_open
	case SYS_open:
		follow_open(executor, task, args[1], result);
		return true;
#endif
	case SYS_openat:
		follow_open(executor, task, args[2], result);
		return true;
	default:
		return true;
	}
	return executor->ops->remap(task->space, size ? start : 0, size, may_add_code);
}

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
