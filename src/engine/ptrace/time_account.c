#include "engine/ptrace/time_account.h"

#include "target/procfs/thread_stats.h"

// CPU time beyond this was probably spent under another stack, and counts as unseen.
#define MAX_PERIODS_IN_SAMPLE 32
// A poll is late if it comes more than a period and this much after the previous one.
#define LEEWAY_NS NS_PER_MS

void time_account_deinit(struct time_account *account)
{
	process_times_free(&account->processes);
}

void time_account_add(struct time_account *account, struct unsampled_time *thread, pid_t pid,
		      uint64_t ran_ns)
{
	uint64_t time_ns = now_ns();
	if (thread->is_postponed)
		thread->postponed_ns += ran_ns;
	else if (time_ns - thread->polled_ns > account->period_ns + LEEWAY_NS)
		thread->late_ns += ran_ns;
	thread->is_postponed = false;
	thread->polled_ns = time_ns;
	thread->ns += (int64_t)ran_ns;
	account->traced_ns += ran_ns;
	struct process_time *process = ran_ns ? process_times_get(&account->processes, pid) : NULL;
	if (process)
		process->traced_ns += ran_ns;
}

// A thread's time is rounded to the nearest period, but the sum is never rounded up.
uint64_t time_account_periods_due(const struct time_account *account,
				  const struct unsampled_time *thread)
{
	uint64_t due_ns = MAX(thread->ns + (int64_t)account->period_ns / 2, 0);
	return MIN(due_ns, account->traced_ns - account->sampled_ns) / account->period_ns;
}

// Finds the causes of `ns` of the thread's time, which will never have a sample.
static void count_as_unseen(struct time_account *account, const struct unsampled_time *thread,
			    uint64_t ns)
{
	struct unseen part = { { ns } };
	unseen_explain(&part, CAUSE_STOP_LIMIT, thread->postponed_ns);
	unseen_explain(&part, CAUSE_LATE, thread->late_ns);
	unseen_explain(&part, thread->was_seen_asleep ? CAUSE_BURSTS : CAUSE_THREAD_ENDS,
		       thread->was_seen_asleep ? ns : proc_tick_ns());
	for (size_t cause = 0; cause < CAUSE_LIMIT; cause++)
		account->measured.ns[cause] += part.ns[cause];
}

// When the rate limit postponed a stop, the time of that stop is independent of what the thread is
// doing. So its sample may stand for all the postponed time.
uint64_t time_account_take_sample(struct time_account *account, struct unsampled_time *thread)
{
	uint64_t period_ns = account->period_ns, due = time_account_periods_due(account, thread);
	uint64_t periods = MIN(due, MAX_PERIODS_IN_SAMPLE + thread->postponed_ns / period_ns);
	thread->postponed_ns = 0;
	if (due > periods)
		count_as_unseen(account, thread, (due - periods) * period_ns);
	account->sampled_ns += periods * period_ns;
	*thread = (struct unsampled_time){ thread->ns - (int64_t)(due * period_ns),
					   thread->polled_ns };
	return periods;
}

void time_account_retract(struct time_account *account, struct unsampled_time *thread, pid_t pid)
{
	uint64_t ns = MIN((uint64_t)MAX(thread->ns, 0), account->traced_ns - account->sampled_ns);
	ns -= MIN(account->period_ns, ns);
	thread->ns -= (int64_t)ns;
	account->traced_ns -= ns;
	struct process_time *process = process_times_get(&account->processes, pid);
	if (process)
		process->traced_ns -= MIN(ns, process->traced_ns);
}

// Even with every poll on time, a thread ends with up to a period unsampled.
void time_account_end_thread(struct time_account *account, const struct unsampled_time *thread)
{
	uint64_t ns = MAX(thread->ns, 0), last_period_ns = MIN(ns, account->period_ns);
	account->measured.ns[CAUSE_THREAD_ENDS] += last_period_ns;
	count_as_unseen(account, thread, ns - last_period_ns);
}

static void close_process(struct time_account *account, const struct process_time *process)
{
	uint64_t known_ns = process->base_ns + process->traced_ns;
	account->measured.ns[process->was_detached ? CAUSE_DETACHED : CAUSE_UNTRACED] +=
		process->final_ns - MIN(known_ns, process->final_ns);
}

// Coarse times of threads do not add up to that of their process.
void time_account_add_process(struct time_account *account, pid_t pid, bool is_new)
{
	if (account->scope->kind == SCOPE_THREADS || account->scope->no_inherit ||
	    lacks_schedstat())
		return;
	*process_times_put(&account->processes, pid) =
		(struct process_time){ .base_ns = is_new ? 0 : process_cpu_ns(pid) };
}

void time_account_end_process(struct time_account *account, pid_t pid, uint64_t clock_ns)
{
	struct process_time *process = process_times_get(&account->processes, pid);
	if (!process)
		return;
	process->final_ns = clock_ns;
	close_process(account, process);
	process_times_remove(&account->processes, pid);
}

void time_account_detach(struct time_account *account, pid_t pid)
{
	struct process_time *process = process_times_get(&account->processes, pid);
	if (process)
		process->was_detached = true;
	account->has_detached = true;
}

void time_account_read_processes(struct time_account *account)
{
	map_for_each(slot, &account->processes)
		map_value(&account->processes, slot).final_ns =
			process_cpu_ns((pid_t)map_key(&account->processes, slot));
}

struct unseen time_account_close(struct time_account *account, uint64_t *ret_cpu_ns)
{
	static const enum capture_cause causes[] = { CAUSE_UNTRACED,	   CAUSE_STOP_LIMIT,
						     CAUSE_LATE,	   CAUSE_BURSTS,
						     CAUSE_START_AND_EXIT, CAUSE_THREAD_ENDS };
	const struct scope *scope = account->scope;
	map_for_each(slot, &account->processes)
		close_process(account, &map_value(&account->processes, slot));
	uint64_t cpu_ns = account->traced_ns + account->measured.ns[CAUSE_UNTRACED] +
			  account->measured.ns[CAUSE_DETACHED];
	if (scope->kind == SCOPE_COMMAND && scope->launch->ended && !scope->no_inherit) {
		cpu_ns = MAX(cpu_ns, scope->launch->user_ns + scope->launch->system_ns);
		account->measured.ns[CAUSE_START_AND_EXIT] = account->before_exec_ns;
	}
	struct unseen unseen = { { cpu_ns - account->sampled_ns } };
	array_for_each(cause, causes)
		unseen_explain(&unseen, *cause, account->measured.ns[*cause]);
	if (account->has_detached)
		unseen_explain(&unseen, CAUSE_DETACHED, cpu_ns - account->traced_ns);
	*ret_cpu_ns = cpu_ns;
	return unseen;
}
