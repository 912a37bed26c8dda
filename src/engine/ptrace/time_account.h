// The ptrace timer's accounting: the CPU time that each thread has used, how much of it samples
// stand for, and why the rest has no sample. Use it from the recording thread.
#pragma once

#include "base/map.h"
#include "capture/account.h"
#include "target/scope.h"

// The CPU time of one thread that no sample stands for yet.
struct unsampled_time {
	int64_t ns; // a little below 0 after a sample was rounded up
	uint64_t polled_ns; // when its time was last read; the caller sets it at first
	bool is_postponed; // set by the caller: the rate limit on stops has postponed a poll
	bool was_seen_asleep; // set by the caller: a poll or a stop has found it in a wait
	uint64_t postponed_ns, late_ns; // the parts of `ns` when a poll was postponed, or late
};

struct process_time {
	uint64_t base_ns, final_ns; // by the kernel's clock for the process
	uint64_t traced_ns; // the part that the traced threads have used
	bool was_detached;
};

DEFINE_MAP(process_times, struct process_time)

// Start it zeroed but for the first two members.
struct time_account {
	const struct scope *scope; // borrowed
	uint64_t period_ns;
	uint64_t before_exec_ns; // a command's CPU time before its exec; set by the caller
	bool has_detached; // we detached from some process before its end
	uint64_t traced_ns, sampled_ns;
	struct unseen measured; // the most that each cause can explain
	struct process_times processes;
};

void time_account_deinit(struct time_account *account);

// The thread, of process `pid`, has used this much since the last call.
void time_account_add(struct time_account *account, struct unsampled_time *thread, pid_t pid,
		      uint64_t ran_ns);
uint64_t time_account_periods_due(const struct time_account *account,
				  const struct unsampled_time *thread);
// For a thread with periods due. Returns how many of them the sample stands for.
uint64_t time_account_take_sample(struct time_account *account, struct unsampled_time *thread);
// Removes all but a period of the thread's unsampled time, which may be another thread's.
void time_account_retract(struct time_account *account, struct unsampled_time *thread, pid_t pid);
void time_account_end_thread(struct time_account *account, const struct unsampled_time *thread);

// A process's CPU clock includes threads that ptrace cannot follow. So that no other time is
// counted as theirs, read it after the threads' clocks at the start, and before them at the end.
void time_account_add_process(struct time_account *account, pid_t pid, bool is_new);
void time_account_end_process(struct time_account *account, pid_t pid, uint64_t clock_ns);
// The process runs on untraced.
void time_account_detach(struct time_account *account, pid_t pid);
// Reads the final clocks of the processes that outlive the recording.
void time_account_read_processes(struct time_account *account);

// After the end of every thread.
struct unseen time_account_close(struct time_account *account, uint64_t *ret_cpu_ns);
