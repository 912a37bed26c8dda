// A library for LD_PRELOAD that makes any perf ask for deferred user callchains, as those from
// 6.19 on can.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>

#define DEFER_CALLCHAIN (UINT64_C(1) << 38)
#define DEFER_OUTPUT (UINT64_C(1) << 39)

long syscall(long number, ...)
{
	void *args[6];
	va_list list;
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, void *);
	va_end(list);
	struct perf_event_attr *attr = args[0];
	if (number == SYS_perf_event_open && attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t *flags = (uint64_t *)&attr->read_format + 1;
		*flags |= DEFER_CALLCHAIN | DEFER_OUTPUT;
	}
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
