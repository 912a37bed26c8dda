#include "base/low_latency.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"

// The first version of the kernel's struct sched_attr, whose header clashes with <sched.h>.
struct schedule {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

void request_low_latency(void)
{
	// With slack, our timer would be merged with one of the target's, which biases samples.
	prctl(PR_SET_TIMERSLACK, 1);
	// From Linux 6.12 on, a thread that asks for short slices may preempt others when it wakes.
	struct schedule schedule;
	if (syscall(SYS_sched_getattr, 0, &schedule, sizeof(schedule), 0) == 0 &&
	    schedule.policy == SCHED_OTHER) {
		schedule.runtime_ns = 300 * NS_PER_US;
		syscall(SYS_sched_setattr, 0, &schedule, 0);
	}
}
