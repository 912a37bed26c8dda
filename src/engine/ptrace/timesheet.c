#include "engine/ptrace/timesheet.h"

#include "target/meter.h"

// Older CPU time was probably spent elsewhere, and counts as unseen.
#define MOST_PERIODS_IN_SAMPLE 32
// A look that comes later than a period and this much is overdue.
#define LEEWAY_NS NS_PER_MS

void timesheet_deinit(struct timesheet *sheet)
{
	process_sheets_free(&sheet->processes);
}

void timesheet_add(struct timesheet *sheet, struct unsampled *thread, pid_t pid, uint64_t ran_ns)
{
	uint64_t time_ns = now_ns();
	if (thread->is_spared)
		thread->spared_ns += ran_ns;
	else if (time_ns - thread->looked_ns > sheet->period_ns + LEEWAY_NS)
		thread->late_ns += ran_ns;
	thread->is_spared = false;
	thread->looked_ns = time_ns;
	thread->ns += (int64_t)ran_ns;
	sheet->traced_ns += ran_ns;
	struct process_sheet *process = ran_ns ? process_sheets_get(&sheet->processes, pid) : NULL;
	if (process)
		process->traced_ns += ran_ns;
}

// A thread's time is rounded to the nearest period, but the sum is never rounded up.
uint64_t timesheet_periods_owed(const struct timesheet *sheet, const struct unsampled *thread)
{
	uint64_t owed_ns = MAX(thread->ns + (int64_t)sheet->period_ns / 2, 0);
	return MIN(owed_ns, sheet->traced_ns - sheet->sampled_ns) / sheet->period_ns;
}

// Finds the causes of `ns` of the thread's time, which will never have a sample.
static void give_up(struct timesheet *sheet, const struct unsampled *thread, uint64_t ns)
{
	struct unseen part = { { ns } };
	unseen_explain(&part, CAUSE_STOP_LIMIT, thread->spared_ns);
	unseen_explain(&part, CAUSE_LATE, thread->late_ns);
	unseen_explain(&part, thread->was_seen_asleep ? CAUSE_BURSTS : CAUSE_THREAD_ENDS,
		       thread->was_seen_asleep ? ns : proc_tick_ns());
	for (size_t cause = 0; cause < CAUSE_LIMIT; cause++)
		sheet->measured.ns[cause] += part.ns[cause];
}

// The moment at which a spared thread is next stopped has nothing to do with what it is doing, so
// that sample may stand for all the time since the last.
uint64_t timesheet_take_sample(struct timesheet *sheet, struct unsampled *thread)
{
	uint64_t period_ns = sheet->period_ns, owed = timesheet_periods_owed(sheet, thread);
	uint64_t periods = MIN(owed, MOST_PERIODS_IN_SAMPLE + thread->spared_ns / period_ns);
	thread->spared_ns = 0;
	if (owed > periods)
		give_up(sheet, thread, (owed - periods) * period_ns);
	sheet->sampled_ns += periods * period_ns;
	*thread = (struct unsampled){ thread->ns - (int64_t)(owed * period_ns), thread->looked_ns };
	return periods;
}

void timesheet_retract(struct timesheet *sheet, struct unsampled *thread, pid_t pid)
{
	uint64_t ns = MIN((uint64_t)MAX(thread->ns, 0), sheet->traced_ns - sheet->sampled_ns);
	ns -= MIN(sheet->period_ns, ns);
	thread->ns -= (int64_t)ns;
	sheet->traced_ns -= ns;
	struct process_sheet *process = process_sheets_get(&sheet->processes, pid);
	if (process)
		process->traced_ns -= MIN(ns, process->traced_ns);
}

// However punctual we are, a thread takes up to a period with it.
void timesheet_end_thread(struct timesheet *sheet, const struct unsampled *thread)
{
	uint64_t ns = MAX(thread->ns, 0), last_period_ns = MIN(ns, sheet->period_ns);
	sheet->measured.ns[CAUSE_THREAD_ENDS] += last_period_ns;
	give_up(sheet, thread, ns - last_period_ns);
}

static void close_process(struct timesheet *sheet, const struct process_sheet *process)
{
	uint64_t known_ns = process->base_ns + process->traced_ns;
	sheet->measured.ns[process->was_let_go ? CAUSE_LET_GO : CAUSE_UNTRACED] +=
		process->final_ns - MIN(known_ns, process->final_ns);
}

// Coarse times of threads do not add up to that of their process.
void timesheet_add_process(struct timesheet *sheet, pid_t pid, bool is_new)
{
	if (sheet->scope->kind == SCOPE_THREADS || sheet->scope->no_inherit || meter_is_coarse())
		return;
	*process_sheets_put(&sheet->processes, pid) =
		(struct process_sheet){ .base_ns = is_new ? 0 : meter_process_cpu_ns(pid) };
}

void timesheet_end_process(struct timesheet *sheet, pid_t pid, uint64_t clock_ns)
{
	struct process_sheet *process = process_sheets_get(&sheet->processes, pid);
	if (!process)
		return;
	process->final_ns = clock_ns;
	close_process(sheet, process);
	process_sheets_remove(&sheet->processes, pid);
}

void timesheet_let_go(struct timesheet *sheet, pid_t pid)
{
	struct process_sheet *process = process_sheets_get(&sheet->processes, pid);
	if (process)
		process->was_let_go = true;
	sheet->has_let_go = true;
}

void timesheet_read_processes(struct timesheet *sheet)
{
	map_for_each(slot, &sheet->processes)
		map_value(&sheet->processes, slot).final_ns =
			meter_process_cpu_ns((pid_t)map_key(&sheet->processes, slot));
}

struct unseen timesheet_close(struct timesheet *sheet, uint64_t *ret_cpu_ns)
{
	static const enum capture_cause causes[] = { CAUSE_UNTRACED,	   CAUSE_STOP_LIMIT,
						     CAUSE_LATE,	   CAUSE_BURSTS,
						     CAUSE_START_AND_EXIT, CAUSE_THREAD_ENDS };
	const struct scope *scope = sheet->scope;
	map_for_each(slot, &sheet->processes)
		close_process(sheet, &map_value(&sheet->processes, slot));
	uint64_t cpu_ns = sheet->traced_ns + sheet->measured.ns[CAUSE_UNTRACED] +
			  sheet->measured.ns[CAUSE_LET_GO];
	if (scope->kind == SCOPE_COMMAND && scope->launch->ended && !scope->no_inherit) {
		cpu_ns = MAX(cpu_ns, scope->launch->user_ns + scope->launch->system_ns);
		sheet->measured.ns[CAUSE_START_AND_EXIT] = sheet->before_exec_ns;
	}
	struct unseen unseen = { { cpu_ns - sheet->sampled_ns } };
	array_for_each(cause, causes)
		unseen_explain(&unseen, *cause, sheet->measured.ns[*cause]);
	if (sheet->has_let_go)
		unseen_explain(&unseen, CAUSE_LET_GO, cpu_ns - sheet->traced_ns);
	*ret_cpu_ns = cpu_ns;
	return unseen;
}
