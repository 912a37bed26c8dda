// Detaches from all tracees.
#include "target/ptrace/traced.h"

// How long to wait for a thread in an uninterruptible sleep, and for a transfer that progresses.
#define DETACH_TIMEOUT_NS (2 * NS_PER_S)
#define TRANSFER_TIMEOUT_NS (10 * NS_PER_S)

void tracer_begin_detach(struct tracer *tracer)
{
	map_for_each(slot, &tracer->all) {
		struct tracee *tracee = &map_value(&tracer->all, slot)->tracee;
		if (tracer->options.kill_on_exit)
			kill(tracee->pid, SIGKILL);
		else
			tracee_detach(tracee);
	}
}

// How long to wait for the tracees that remain.
static uint64_t timeout_ns(const struct tracer *tracer)
{
	uint64_t longest_ns = 0;
	map_for_each(slot, &tracer->all) {
		const struct traced *t = map_value(&tracer->all, slot);
		if (t->phase >= CALL_NEEDS_RETRY)
			return TRANSFER_TIMEOUT_NS + DETACH_TIMEOUT_NS;
		if (!longest_ns && !traced_is_zombie_leader(t))
			longest_ns = DETACH_TIMEOUT_NS;
	}
	return longest_ns;
}

size_t tracer_detach_all(struct tracer *tracer)
{
	tracer->detach_start_ns = now_ns();
	tracer->short_transfers = tracer->to_rescan.count = 0;
	for (uint64_t waited_ns = 0, due_ns = 0;; waited_ns = now_ns() - tracer->detach_start_ns) {
		// Only an interrupt shows how far a transfer has got.
		if (waited_ns >= due_ns) {
			tracer->detach_mode =
				waited_ns < TRANSFER_TIMEOUT_NS ? DETACHING : DETACHING_NOW;
			tracer_begin_detach(tracer);
			due_ns = waited_ns + STALL_NS;
		}
		while (tracer_next(tracer))
			continue;
		if (waited_ns >= timeout_ns(tracer))
			break;
		nanosleep(&(struct timespec){ .tv_nsec = 200 * NS_PER_US }, NULL);
	}
	tracer->detach_mode = ATTACHED;
	return tracer->short_transfers;
}
