#include "engine/exact/calm.h"

#include <sys/syscall.h>

#include "engine/exact/sandbox.h"

#define CALM_ENOUGH 8

static const uint16_t plain_calls[] = {
	SYS_pread64,	SYS_pwrite64, SYS_lseek,     SYS_getdents64,	SYS_fstat,
	SYS_newfstatat, SYS_statx,    SYS_faccessat, SYS_readlinkat,	SYS_getcwd,
	SYS_brk,	SYS_getpid,   SYS_getppid,   SYS_gettid,	SYS_getuid,
	SYS_geteuid,	SYS_getgid,   SYS_getegid,   SYS_clock_gettime, SYS_getrusage,
	SYS_times,
#ifdef SYS_stat
	SYS_stat,	SYS_lstat,    SYS_access,    SYS_readlink,
#endif
};

bool call_is_plain(uint64_t number)
{
	array_for_each(plain, plain_calls) {
		if (*plain == number)
			return true;
	}
	return false;
}

void calm_fill_watch_list(uint8_t list[WATCH_LIST_SIZE])
{
	memset(list, 1, WATCH_LIST_SIZE);
	array_for_each(plain, plain_calls)
		list[*plain] = 0;
}

// The kernel would reset a SIGTRAP that is blocked or ignored. Only a call that is not plain, a
// signal or another thread can make it so later. A seccomp filter of the program's own may look at
// where a call is made, which one that it inherited from sonde cannot know.
void calm_grow(struct task *task)
{
	if (task->calm < CALM_ENOUGH && ++task->calm == CALM_ENOUGH)
		task->may_be_calm =
			task->space->users == 1 && task->starver != SIGNAL_BIT(SIGTRAP) &&
			!sandbox_has_own_filter(task) && tracee_takes_signal(task->tracee, SIGTRAP);
}

bool task_is_calm(const struct task *task)
{
	return task->calm == CALM_ENOUGH && task->may_be_calm && task->space->users == 1;
}
