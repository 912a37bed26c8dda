// Preloaded into sonde, it answers a request for a hardware event with the timer, so that the lbr
// engine has something to open, map and drain. The branches mean nothing. They are user registers,
// which a sample has in the same place, after a word of 2 that passes for the number of entries.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...);

static void disguise(struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	attr->sample_period = attr->sample_period ? 100000 : 0;
	if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return;
	attr->sample_type ^= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user =
		attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? 0x1f3 : 0x1f1;
	attr->branch_sample_type = 0;
}

long syscall(long number, ...)
{
	void *args[6];
	va_list list;
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, void *);
	va_end(list);
	struct perf_event_attr attr;
	if (number == SYS_perf_event_open && args[0]) {
		attr = *(struct perf_event_attr *)args[0];
		disguise(&attr);
		args[0] = &attr;
	}
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
