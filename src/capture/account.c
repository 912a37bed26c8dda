#include "capture/account.h"

#include "capture/writer.h"

const struct cause_words cause_words[CAUSE_LIMIT] = {
	[CAUSE_UNEXPLAINED] = { "unexplained", "unexplained" },
	[CAUSE_KERNEL_DENIED] = { "kernel_denied", "in the kernel, which this user may not sample",
				  "record as root, or with --engine ptrace" },
	[CAUSE_KERNEL_EXCLUDED] = { "kernel_excluded", "in the kernel, left out by :u" },
	[CAUSE_USER_EXCLUDED] = { "user_excluded", "in user space, left out by :k" },
	[CAUSE_LOST] = { "lost", "in lost records",
			 "record with a lower -F, or raise `ulimit -l`" },
	[CAUSE_THROTTLED] = { "throttled", "while the kernel throttled sampling",
			      "sample less often" },
	[CAUSE_MULTIPLEXED] = { "multiplexed", "while the event waited for a counter",
				"record fewer events at once" },
	[CAUSE_OTHER_CORES] = { "other_cores", "on cores that lack this event",
				"keep the program off them with taskset" },
	[CAUSE_OTHER_NAMESPACE] = { "other_namespace", "in tasks outside this PID namespace",
				    "record from the host" },
	[CAUSE_PRIVILEGED] = { "privileged", "in programs that only root may sample",
			       "record as root" },
	[CAUSE_START_AND_EXIT] = { "start_and_exit",
				   "in the kernel, starting, switching and ending tasks" },
	[CAUSE_THREAD_ENDS] = { "thread_ends",
				"in threads that ran too briefly to reach their next sample",
				"record with a higher -F" },
	[CAUSE_STOLEN] = { "stolen", "while the hypervisor had taken the CPU away" },
	[CAUSE_INTERRUPTS] = { "interrupts", "in interrupts on idle CPUs" },
	[CAUSE_UNTRACED] = { "untraced",
			     "in threads that ptrace cannot follow, such as io_uring workers",
			     "record as root with --engine perf" },
	[CAUSE_LATE] = { "late", "while sonde was kept waiting by busy CPUs or many threads",
			 "free a CPU, or record with --engine perf" },
	[CAUSE_BURSTS] = { "bursts", "in bursts that were over before the timer could stop them",
			   "record with a higher -F, or with --engine perf" },
	[CAUSE_STOP_LIMIT] = { "stop_limit",
			       "while sonde postponed its stops, to limit the slowdown",
			       "record for longer, or with --engine perf" },
	[CAUSE_DETACHED] = { "let_go", "in processes that sonde had to detach from",
			     "record as root" },
	[CAUSE_DEEP_COPIES] = { "deep_copies", "while sonde copied very deep stacks" },
};

void unseen_add(struct unseen *unseen, const struct capture_unseen *record)
{
	unseen->ns[record->cause < CAUSE_LIMIT ? record->cause : CAUSE_UNEXPLAINED] += record->ns;
}

void unseen_explain(struct unseen *unseen, enum capture_cause cause, uint64_t max_ns)
{
	uint64_t ns = MIN(max_ns, unseen->ns[CAUSE_UNEXPLAINED]);
	unseen->ns[CAUSE_UNEXPLAINED] -= ns;
	unseen->ns[cause] += ns;
}

struct capture_tally unseen_write(const struct unseen *unseen, struct capture_writer *writer,
				  uint32_t event)
{
	struct capture_tally tally = { .event = event, .unseen_ns = unseen_total_ns(unseen) };
	if (tally.unseen_ns)
		tally.unseen_cause = cause_words[unseen_main_cause(unseen)].phrase;
	for (uint32_t cause = 0; cause < CAUSE_LIMIT; cause++) {
		if (unseen->ns[cause])
			CAPTURE_WRITE(writer, CAPTURE_UNSEEN,
				      .unseen = { event, cause, unseen->ns[cause] });
	}
	return tally;
}

uint64_t unseen_total_ns(const struct unseen *unseen)
{
	uint64_t total_ns = 0;
	array_for_each(ns, unseen->ns)
		total_ns += *ns;
	return total_ns;
}

enum capture_cause unseen_main_cause(const struct unseen *unseen)
{
	enum capture_cause largest = CAUSE_UNEXPLAINED;
	for (enum capture_cause cause = 0; cause < CAUSE_LIMIT; cause++)
		largest = unseen->ns[cause] > unseen->ns[largest] ? cause : largest;
	return largest;
}

// A capture may have an exit status but no ending. The status is then the command's, unless the
// command line starts with an option such as -p.
static uint32_t ending_of(const struct capture *capture)
{
	const struct capture_end *end = &capture->end;
	if (end->ending || !end->exit_status)
		return end->ending < CAPTURE_ENDING_LIMIT ? end->ending : CAPTURE_ENDING_UNKNOWN;
	return capture->meta.command[0] == '-' ? CAPTURE_ENDING_NO_COMMAND : CAPTURE_ENDING_EXITED;
}

void capture_end_add(struct capture_end *sum, const struct capture *capture)
{
	const struct capture_end *end = &capture->end;
	struct capture_end own = { .exit_status = end->exit_status, .ending = ending_of(capture) };
	if (capture_command_failed(&own) ||
	    (!capture_command_failed(sum) &&
	     (capture_command_unfinished(&own) || !capture_command_unfinished(sum)))) {
		sum->ending = own.ending;
		sum->exit_status = own.exit_status ?: sum->exit_status;
	}
	sum->duration_ns += end->duration_ns;
	sum->cpu_ns += end->cpu_ns;
	sum->unseen_ns += end->unseen_ns;
	sum->idle_ns += end->idle_ns;
	sum->own_ns += end->own_ns;
	sum->stopped_ns += end->stopped_ns;
	sum->replaced += end->replaced;
	sum->stopped_for_runtime += end->stopped_for_runtime;
	sum->missed_stop_for_runtime += end->missed_stop_for_runtime;
	sum->replaced_in_kernel += end->replaced_in_kernel;
	sum->cut_by_limit += end->cut_by_limit;
	sum->thread_ns += end->thread_ns;
	sum->queued_ns += end->queued_ns;
	sum->stackless_ns += end->stackless_ns;
	sum->thinned += end->thinned;
}
