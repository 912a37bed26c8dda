#include "engine/perf/events/refusal.h"

#include <sys/resource.h>

#include "engine/perf/events/event.h"

static bool has_core_pmu(void)
{
	AUTO(pmus_free) struct pmus pmus = pmus_read(PMU_FOLDER);
	return pmus.cores;
}

struct error *refusal_of_kernel(void)
{
	return error_create(ENOTSUP, "run as root, or `sysctl kernel.perf_event_paranoid=1`",
			    "needs access to the kernel: kernel.perf_event_paranoid is %ld",
			    event_paranoid_level());
}

struct error *refusal_of_event(int code, const struct event_spec *spec, bool sampling)
{
	static const char remedy[] = "`sonde events` shows what works here";
	const struct event_code *first = &spec->codes.items[0];
	bool is_denied = code == EACCES || code == EPERM;
	bool is_of_core = first->type == PERF_TYPE_HARDWARE || first->type == PERF_TYPE_HW_CACHE ||
			  first->type == PERF_TYPE_RAW;
	if (is_denied && first->is_uncore)
		return error_create(ENOTSUP, "run as root",
				    "counts for the machine: kernel.perf_event_paranoid is %ld",
				    event_paranoid_level());
	if (is_denied)
		return refusal_of_kernel();
	if (is_of_core && !has_core_pmu())
		return error_create(ENOENT, remedy, "needs hardware counters, and there are none");
	if (code == EBUSY)
		return error_create(code, "end the other profiler",
				    "needs a counter that is in use");
	if (code == ENOENT || code == ENODEV)
		return error_create(ENOENT, remedy, "is unsupported by this %s",
				    first->type == PERF_TYPE_SOFTWARE ? "kernel" : "CPU");
	if (code != EINVAL && code != EOPNOTSUPP)
		return error_create(code, NULL, "does not open: %m");
	if (sampling)
		return error_create(code, spec->precision ? "drop the :p" : "use `sonde stat`",
				    "can be counted, but not sampled in this form");
	return error_create(code, remedy, "is unsupported in that form");
}

struct error *refusal_of_uncore(const struct event_code *code, const struct scope *scope)
{
	if (!code->is_uncore || scope->kind == SCOPE_MACHINE)
		return NULL;
	return error_create(EINVAL, "use it with -a", "counts for the machine, not for tasks");
}

struct error *refusal_named(const struct event_spec *spec, struct error *phrase)
{
	AUTO_FREE char *cause = phrase->cause;
	phrase->cause = xasprintf("%s %s", spec->name, cause);
	return phrase;
}

static struct error *refusal_of_task(pid_t tid)
{
	struct proc_status status;
	if (geteuid() && proc_read_status(tid, &status) && status.file_uid != geteuid())
		return error_create(ENOTSUP, "run sonde as that user, or as root",
				    "process %d belongs to another user", tid);
	return error_create(ENOTSUP, "run as root, with CAP_PERFMON or CAP_SYS_PTRACE",
			    "process %d is protected: it has other groups or more privileges, or "
			    "is not dumpable",
			    tid);
}

struct error *refusal_of_scope(int code, const struct scope *scope, pid_t target,
			       const struct event_spec *spec)
{
	bool is_denied = code == EACCES || code == EPERM;
	if (code == ESRCH)
		return error_create(code, "check its id with `ps`", "there is no %s %d",
				    scope->kind == SCOPE_THREADS ? "thread" : "process", target);
	if (is_denied && scope->ids.count)
		return refusal_of_task(target);
	if (is_denied && scope->kind != SCOPE_COMMAND)
		return error_create(
			ENOTSUP,
			"run as root or with CAP_PERFMON, or `sysctl kernel.perf_event_paranoid=0`",
			"measuring %s is denied: kernel.perf_event_paranoid is %ld",
			scope->kind == SCOPE_CGROUP ? "a cgroup" : "whole CPUs",
			event_paranoid_level());
	if (scope->kind == SCOPE_CGROUP && (code == ENOENT || code == EBADF) &&
	    (!spec || event_spec_is_software(spec)))
		return error_create(
			code,
			"name a group of v1's perf_event tree, or of cgroup v2 once any "
			"controller is in its root's cgroup.subtree_control",
			"%s has no perf_event controller", scope->cgroup);
	if (!spec || is_denied)
		return event_error(code);
	if (code == EINVAL && !event_spec_is_software(spec))
		return error_create(code, "try another period or scope",
				    "the kernel refuses %s in this form", spec->name);
	return refusal_named(spec, refusal_of_event(code, spec, false));
}

struct error *refusal_of_descriptors(size_t threads, size_t needed)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	if (threads <= 1)
		return event_error(EMFILE);
	return error_create(
		EMFILE,
		"raise it with `ulimit -n`, or narrow the scope with --no-inherit or -t, or use --cgroup",
		"%zu threads need %zu descriptors, and the limit is %lu", threads, needed,
		limit.rlim_cur);
}
