// Lets go of all tracees.
#include "target/traced.h"

// For a thread in an uninterruptible sleep, and for a transfer that is making progress.
#define DETACH_PATIENCE_NS (2 * NS_PER_S)
#define TRANSFER_PATIENCE_NS (10 * NS_PER_S)

void tracer_dismiss_all(struct tracer *tracer)
{
	map_for_each(slot, &tracer->all) {
		struct tracee *tracee = &map_value(&tracer->all, slot)->tracee;
		if (tracer->options.kill_on_exit)
			kill(tracee->pid, SIGKILL);
		else
			tracee_detach(tracee);
	}
}

// How long the threads that are left deserve. A leader that has exited before its other threads can
// be neither stopped nor let go.
static uint64_t patience_ns(const struct tracer *tracer)
{
	uint64_t most_ns = 0;
	map_for_each(slot, &tracer->all) {
		const struct traced *t = map_value(&tracer->all, slot);
		if (t->phase >= CALL_CUT)
			return TRANSFER_PATIENCE_NS + DETACH_PATIENCE_NS;
		if (!most_ns &&
		    (t->tracee.tid != t->tracee.pid || proc_state(t->tracee.tid) != 'Z'))
			most_ns = DETACH_PATIENCE_NS;
	}
	return most_ns;
}

size_t tracer_detach_all(struct tracer *tracer)
{
	tracer->leaving_ns = now_ns();
	tracer->left_short = tracer->to_list_again.count = 0;
	for (uint64_t waited_ns = 0, due_ns = 0;; waited_ns = now_ns() - tracer->leaving_ns) {
		// Only an interrupt shows how far a transfer has got.
		if (waited_ns >= due_ns) {
			tracer->urgency = waited_ns < TRANSFER_PATIENCE_NS ? LEAVING : LEAVING_NOW;
			tracer_dismiss_all(tracer);
			due_ns = waited_ns + STALL_NS;
		}
		while (tracer_next(tracer))
			continue;
		if (waited_ns >= patience_ns(tracer))
			break;
		nanosleep(&(struct timespec){ .tv_nsec = 200 * NS_PER_US }, NULL);
	}
	tracer->urgency = STAYING;
	return tracer->left_short;
}
