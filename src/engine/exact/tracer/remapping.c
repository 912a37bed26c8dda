#include "engine/exact/tracer/remapping.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "target/procfs/proc.h"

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
