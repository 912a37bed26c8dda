// Preloaded, it gives the machine a cycle counter that is really the cpu-clock timer, but that
// refuses what the kernel's driver for the PMU in $FAKE_PMU refuses. With "late-timer", the first
// timer fires only after 100 ms, as on a busy host.
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static int refusal(const char *pmu, const struct perf_event_attr *attr, long pid)
{
	if (strcmp(pmu, "apple") == 0)
		return attr->exclude_guest ? 0 : EOPNOTSUPP;
	// AMD's IBS takes precise events. It rejects exclusions, and on old kernels tasks too.
	if (!attr->precise_ip)
		return 0;
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
	    attr->exclude_host || attr->exclude_guest)
		return EINVAL;
	return strcmp(pmu, "old-ibs") == 0 && pid != -1 ? EINVAL : 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long args[6];
	va_list list;
	va_start(list, number);
	struct perf_event_attr *attr = va_arg(list, void *), timer;
	for (int i = 1; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && attr && attr->type == PERF_TYPE_HARDWARE) {
		long pid = args[4] & PERF_FLAG_PID_CGROUP ? -1 : (int)args[1];
		errno = refusal(getenv("FAKE_PMU") ?: "", attr, pid);
		if (errno)
			return -1;
		timer = *attr;
		timer.type = PERF_TYPE_SOFTWARE;
		timer.config = PERF_COUNT_SW_CPU_CLOCK;
		attr = &timer;
	}
	static bool was_late;
	if (number == SYS_perf_event_open && attr && attr->type == PERF_TYPE_SOFTWARE &&
	    attr->config == PERF_COUNT_SW_CPU_CLOCK && !was_late &&
	    strcmp(getenv("FAKE_PMU") ?: "", "late-timer") == 0) {
		was_late = true;
		timer = *attr;
		timer.sample_period = 100000000;
		attr = &timer;
	}
	return real(number, attr, args[1], args[2], args[3], args[4], args[5]);
}
