#include "engine/exact/translator/passthrough.h"

#include <sys/syscall.h>

#include "engine/exact/seccomp/sandbox.h"

#define MIN_STREAK 8

static const uint16_t passthrough_calls[] = {
	SYS_pread64,	SYS_pwrite64, SYS_lseek,     SYS_getdents64,	SYS_fstat,
	SYS_newfstatat, SYS_statx,    SYS_faccessat, SYS_readlinkat,	SYS_getcwd,
	SYS_brk,	SYS_getpid,   SYS_getppid,   SYS_gettid,	SYS_getuid,
	SYS_geteuid,	SYS_getgid,   SYS_getegid,   SYS_clock_gettime, SYS_getrusage,
	SYS_times,
#ifdef SYS_stat
	SYS_stat,	SYS_lstat,    SYS_access,    SYS_readlink,
#endif
};

bool call_is_passthrough(uint64_t number)
{
	array_for_each(listed, passthrough_calls) {
		if (*listed == number)
			return true;
	}
	return false;
}

void passthrough_fill_trap_table(uint8_t list[TRAP_TABLE_SIZE])
{
	memset(list, 1, TRAP_TABLE_SIZE);
	array_for_each(listed, passthrough_calls)
		list[*listed] = 0;
}

// In passthrough mode a trap is a breakpoint, and the kernel would reset a SIGTRAP that is blocked
// or ignored. Only a signal, another thread or a call that ends the mode can block or ignore it
// later. The program's own seccomp filter may test the address of a call, which would be in the
// cache. A filter that it inherited from sonde cannot know that address, and is harmless.
void passthrough_extend_streak(struct task *task)
{
	if (task->passthrough_streak < MIN_STREAK && ++task->passthrough_streak == MIN_STREAK)
		task->may_pass_through =
			task->space->users == 1 && task->starving_signal != SIGNAL_BIT(SIGTRAP) &&
			!sandbox_has_own_filter(task) && tracee_takes_signal(task->tracee, SIGTRAP);
}

bool passthrough_is_active(const struct task *task)
{
	return task->passthrough_streak == MIN_STREAK && task->may_pass_through &&
	       task->space->users == 1;
}
