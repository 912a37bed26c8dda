// The ptrace timer's account of CPU time: what each thread has used, what samples stand for, and
// why the rest has none. Use it from the recording thread.
#pragma once

#include "base/map.h"
#include "capture/account.h"
#include "target/scope.h"

// The CPU time of one thread that no sample stands for yet.
struct unsampled {
	int64_t ns; // a little below 0 after a sample was rounded up
	uint64_t looked_ns; // when its time was last read; for the caller to set at first
	bool is_spared; // for the caller to set: the limit on stops has put off a look
	bool was_seen_asleep; // likewise: a look or a stop has found it in a wait
	uint64_t spared_ns, late_ns; // the parts that it used while a look was put off, or overdue
};

struct process_sheet {
	uint64_t base_ns, final_ns; // by the kernel's clock for the process
	uint64_t traced_ns; // what the threads that we follow have used of that
	bool was_let_go;
};

DEFINE_MAP(process_sheets, struct process_sheet)

// Start it zeroed but for the first two members.
struct timesheet {
	const struct scope *scope; // borrowed
	uint64_t period_ns;
	uint64_t before_exec_ns; // of a command; for the caller to set
	bool has_let_go; // of some process, before its end
	uint64_t traced_ns, sampled_ns;
	struct unseen measured; // the most that each cause can explain
	struct process_sheets processes;
};

void timesheet_deinit(struct timesheet *sheet);

// The thread, of process `pid`, has used this much since the last call.
void timesheet_add(struct timesheet *sheet, struct unsampled *thread, pid_t pid, uint64_t ran_ns);
uint64_t timesheet_periods_owed(const struct timesheet *sheet, const struct unsampled *thread);
// For a thread that is owed some. Returns how many periods the sample stands for.
uint64_t timesheet_take_sample(struct timesheet *sheet, struct unsampled *thread);
// Takes back all but a period of the thread's unsampled time, which may have been another's.
void timesheet_retract(struct timesheet *sheet, struct unsampled *thread, pid_t pid);
void timesheet_end_thread(struct timesheet *sheet, const struct unsampled *thread);

// A process's own clock shows the time of threads that ptrace cannot follow. So that no other time
// is taken for theirs, it is read after the threads' at the start, and before them at the end.
void timesheet_add_process(struct timesheet *sheet, pid_t pid, bool is_new);
void timesheet_end_process(struct timesheet *sheet, pid_t pid, uint64_t clock_ns);
// The process runs on untraced.
void timesheet_let_go(struct timesheet *sheet, pid_t pid);
// For those that outlive the recording.
void timesheet_read_processes(struct timesheet *sheet);

// After the end of every thread.
struct unseen timesheet_close(struct timesheet *sheet, uint64_t *ret_cpu_ns);
