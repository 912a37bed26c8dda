// Attaches to threads with PTRACE_SEIZE, and diagnoses why the kernel refuses an attach.
#include <sched.h>

#include "base/file.h"
#include "target/ptrace/traced.h"

// A clone() that was in progress when we seized its thread is not reported, and may take this long.
#define SLOWEST_CLONE_NS (100 * NS_PER_MS)

// A request for an invalid pid fails with ESRCH, unless a seccomp filter refuses it first.
static bool ptrace_is_filtered(void)
{
	return ptrace(PTRACE_SEIZE, -1, 0, 0) < 0 && errno != ESRCH;
}

static struct error *diagnose_refusal(int code, pid_t tid)
{
	long yama = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
	long other_tracer = proc_status_number(tid, "\nTracerPid:", -1);
	char state = proc_state(tid);
	// A thread that has exited gives EPERM until it is gone. /proc may also hide a live one.
	bool is_gone = !state && sched_getscheduler(tid) < 0 && errno == ESRCH;
	if (code == ESRCH || is_gone || state == 'Z' || state == 'X')
		return error_create(ESRCH, "check its id with `ps`", "there is no process %d", tid);
	if (ptrace_is_filtered())
		return error_create(code, "start the container with `--cap-add SYS_PTRACE`",
				    "ptrace is denied by a seccomp filter");
	if (other_tracer > 0)
		return error_create(EBUSY, "end that debugger or tracer first",
				    "process %d is already traced by process %ld", tid,
				    other_tracer);
	if (proc_status_number(tid, "\nTgid:", -1) == getpid())
		return error_create(code, "name another process", "process %d is sonde itself",
				    tid);
	if (proc_status_number(tid, "\nVmSize:", -1) < 0)
		return error_create(code, "name a user-space process", "%d is a kernel thread",
				    tid);
	if (geteuid() && proc_status_number(tid, "\nUid:", -1) != geteuid())
		return error_create(code, "run sonde as that user, or as root",
				    "process %d belongs to another user", tid);
	if (yama >= 3)
		return error_create(code, "this setting cannot be lowered without a reboot",
				    "ptrace is denied: kernel.yama.ptrace_scope is %ld", yama);
	if (yama == 2 || (yama == 1 && proc_status_number(tid, "\nPPid:", -1) != getpid()))
		return error_create(code, "run as root, or `sysctl kernel.yama.ptrace_scope=0`",
				    "ptrace is denied: kernel.yama.ptrace_scope is %ld", yama);
	return error_create(code,
			    "it takes CAP_SYS_PTRACE: run as root, or add that to the container",
			    "cannot attach to process %d: %m", tid);
}

uintptr_t tracer_ptrace_options(const struct tracer *tracer)
{
	uintptr_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
	if (tracer->options.follows_children)
		options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
	if (tracer->options.kill_on_exit)
		options |= PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP;
	return options;
}

static struct error *seize(struct tracer *tracer, pid_t pid, pid_t tid, struct tracee **ret)
{
	// It runs no user code, and a stop would fail the request that it is waiting in.
	if (tid != pid && proc_is_io_worker(tid))
		return error_create(ESRCH, "name one of the program's own threads",
				    "thread %d is a worker of io_uring, in the kernel", tid);
	bool checks_program = tracer->options.is_brief || tracer_checks_calls(tracer);
	enum ptrace_use use = checks_program ? conflict_in_program(pid) : PTRACE_USE_NONE;
	if (tracer->options.is_brief && use == PTRACE_USE_LEAK_CHECK)
		return error_create(
			EBUSY, "use `--engine ptrace`, which detaches before the leak check",
			"process %d has LeakSanitizer, which needs ptrace for itself", pid);
	if (ptrace(PTRACE_SEIZE, tid, 0, tracer_ptrace_options(tracer)) < 0)
		return diagnose_refusal(errno, tid);
	struct traced *t = traced_add(tracer, pid, tid);
	if (tracer_checks_calls(tracer))
		conflict_on_new_program(t, use);
	if (t->tracee.resume_mode != RESUME_CONT || t->conflict_check != CHECK_NEVER)
		traced_force_stop(t);
	if (ret)
		*ret = &t->tracee;
	return NULL;
}

struct error *tracer_attach(struct tracer *tracer, pid_t tid, struct tracee **ret)
{
	return seize(tracer, proc_process_of(tid), tid, ret);
}

// Seizes the threads that /proc lists. Sets `*ret_found` if any of them was not yet traced.
static struct error *attach_listed(struct tracer *tracer, pid_t pid, bool *ret_found)
{
	AUTO(id_list_free) struct id_list tids = proc_threads(pid);
	vector_for_each(tid, &tids) {
		if (tracer_find(tracer, *tid))
			continue;
		AUTO(error_cleanup) struct error *err = seize(tracer, pid, *tid, NULL);
		// A thread that one of our tracees has just started is attached automatically.
		bool is_ours = err && proc_status_number(*tid, "\nTracerPid:", -1) == gettid();
		if (err && err->code != ESRCH && !is_ours)
			return TAKE(err);
		*ret_found |= !err;
	}
	return NULL;
}

void attach_late_threads(struct tracer *tracer)
{
	bool found = false;
	vector_for_each(pid, &tracer->to_rescan)
		error_destroy(attach_listed(tracer, *pid, &found));
	tracer->to_rescan.count = 0;
}

struct error *tracer_attach_process(struct tracer *tracer, pid_t pid)
{
	size_t before = tracer_count(tracer);
	pid_t leader = proc_process_of(pid);
	for (bool found = leader > 0; found;) {
		found = false;
		TRY(attach_listed(tracer, leader, &found));
		found &= tracer->options.follows_children;
	}
	if (leader > 0 && tracer->options.follows_children) {
		vector_push(&tracer->to_rescan, leader);
		tracer_arm_timer(tracer, now_ns() + SLOWEST_CLONE_NS);
	}
	if (tracer_count(tracer) > before || tracer_find(tracer, pid))
		return NULL;
	return seize(tracer, pid, pid, NULL);
}
