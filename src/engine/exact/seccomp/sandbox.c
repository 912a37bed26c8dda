#include "engine/exact/seccomp/sandbox.h"

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "engine/exact/seccomp/filter.h"
#include "target/procfs/memory.h"
#include "target/procfs/proc.h"

#define STRICT_MODE (-1) // in place of a count of filters

static const uint16_t our_calls[] = { SYS_getpid,   SYS_memfd_create, SYS_mmap,
				      SYS_munlock,  SYS_mremap,	      SYS_madvise,
				      SYS_mprotect, SYS_munmap,	      SYS_close };

// Before Linux 5.9 the kernel does not give the number of filters, and we assume one.
static long count_filters(pid_t tid)
{
	long mode = proc_status_number(tid, "\nSeccomp:", 0);
	if (mode != SECCOMP_MODE_FILTER)
		return mode ? STRICT_MODE : 0;
	return proc_status_number(tid, "\nSeccomp_filters:", 1);
}

bool sandbox_has_own_filter(const struct task *task)
{
	long count = count_filters(task->tracee->tid);
	return count && count != count_filters(getpid());
}

static bool tolerates_our_calls(const struct sock_filter *code, size_t count)
{
	array_for_each(number, our_calls) {
		if (!filter_tolerates(code, count, arch_native()->syscall_abi, *number))
			return false;
	}
	return true;
}

// A process that has a seccomp filter may not read any filter, but a child can try the calls.
static bool child_survives_our_calls(void)
{
	int status = 0;
	pid_t child = fork();
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
		array_for_each(number, our_calls)
			syscall(*number, -1L, 0L, (long)(PROT_READ | PROT_EXEC), 0L, 0L, 0L);
		_exit(EXIT_SUCCESS);
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static const char *const forbidden =
	"its seccomp filter forbids the system calls that the translator needs";

static const char *objection_of_inherited_filters(void)
{
	static int verdict; // positive once they are known to be harmless
	verdict = verdict ?: child_survives_our_calls() ? 1 : -1;
	return verdict > 0 ? NULL : forbidden;
}

static const char *objection_of_filters(struct tracee *tracee)
{
	AUTO_FREE struct sock_filter *code = xcalloc(BPF_MAXINSNS, sizeof(*code));
	for (size_t index = 0;; index++) {
		long count = tracee_read_filter(tracee, index, code);
		if (count == -ENOENT)
			return NULL;
		if (count < 0)
			return "it has a seccomp filter that only an unconfined root may read, "
			       "and that might kill it for the translator's system calls";
		if (!tolerates_our_calls(code, count))
			return forbidden;
	}
}

const char *sandbox_objection(struct task *task)
{
	long count = count_filters(task->tracee->tid);
	if (task->sandbox.dispatches_calls)
		return "it intercepts system calls (syscall user dispatch), and would see the translator's";
	if (count == STRICT_MODE)
		return "seccomp's strict mode forbids the system calls that the translator needs";
	if (count == task->sandbox.harmless_filters)
		return NULL;
	if (task->sandbox.has_harmful_filter)
		return forbidden;
	const char *objection = sandbox_has_own_filter(task) ? objection_of_filters(task->tracee) :
							       objection_of_inherited_filters();
	if (!objection)
		task->sandbox.harmless_filters = count;
	return objection;
}

// The seccomp mode that the current call sets, or 0.
static unsigned mode_being_set(const struct task *task)
{
	const uint64_t *args = task->call_args;
	if (task->call_number == SYS_prctl)
		return (int)args[0] == PR_SET_SECCOMP ? args[1] : 0;
	if (task->call_number != SYS_seccomp)
		return 0;
	return (unsigned)args[0] == SECCOMP_SET_MODE_STRICT ? SECCOMP_MODE_STRICT :
	       (unsigned)args[0] == SECCOMP_SET_MODE_FILTER ? SECCOMP_MODE_FILTER :
							      0;
}

// libseccomp probes the kernel with calls that have no program, and that therefore fail.
static bool is_harmful_program(pid_t tid, uint64_t address)
{
	struct sock_fprog program;
	if (!address)
		return false;
	if (target_read(tid, address, &program, sizeof(program)) < sizeof(program))
		return true;
	size_t size = program.len * sizeof(struct sock_filter);
	AUTO_FREE struct sock_filter *code = xmalloc(size);
	return target_read(tid, (uintptr_t)program.filter, code, size) < size ||
	       !tolerates_our_calls(code, program.len);
}

bool sandbox_call_forbids_ours(struct task *task)
{
	const uint64_t *args = task->call_args;
	if (task->call_number == SYS_prctl && (int)args[0] == PR_SET_SYSCALL_USER_DISPATCH)
		return task->sandbox.dispatches_calls = args[1] != PR_SYS_DISPATCH_OFF;
	unsigned mode = mode_being_set(task);
	if (mode == SECCOMP_MODE_FILTER)
		return task->sandbox.has_harmful_filter =
			       is_harmful_program(task->tracee->tid, args[2]);
	// libseccomp also probes strict mode, with flags that make the call fail.
	return mode == SECCOMP_MODE_STRICT && (task->call_number == SYS_prctl || !args[1]);
}

void sandbox_note_result(const struct tracer *tracer, struct task *task, int64_t result)
{
	uint64_t flags = task->call_number == SYS_seccomp ? task->call_args[1] : 0;
	if (mode_being_set(task) != SECCOMP_MODE_FILTER ||
	    (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER ? result < 0 : result))
		return;
	task->sandbox.harmless_filters = count_filters(task->tracee->tid);
	size_t cursor = 0;
	for (struct tracee *other;
	     flags & SECCOMP_FILTER_FLAG_TSYNC && (other = tracer_each(tracer, &cursor));) {
		if (other->pid == task->tracee->pid)
			task_of(other)->sandbox.harmless_filters = task->sandbox.harmless_filters;
	}
}
