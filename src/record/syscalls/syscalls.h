// Pairs each thread's system call entries and exits, and writes the calls that pass the filter to
// the capture, along with signals and thread exits. An engine reports only the calls that -e
// selects. A call that blocks, or that a later call overtakes, is first announced with a record in
// the state CAPTURE_SYSCALL_OPEN. Use it from the recording thread.
#pragma once

#include "record/recorder.h"
#include "record/syscalls/call_filter.h"
#include "syscall/selection.h"
#include "target/scope.h"

struct syscalls;

// What an engine that traces system calls is given. All of it is borrowed, and outlives the engine.
struct trace_setup {
	struct recorder *recorder;
	struct syscalls *syscalls;
	const struct scope *scope;
	const struct syscall_selection *selection;
	bool stacks;
	bool kernel_stacks;
	bool uses_seccomp; // under ptrace, a launched command may be given a filter
	bool stops_threads; // handling an entry stops the thread, which is not the call's time
};

// It reads only the recorder, the scope and the flags of `setup`, and borrows the recorder and
// `filter`.
struct syscalls *syscalls_create(const struct trace_setup *setup, const struct call_filter *filter);
void syscalls_destroy(struct syscalls *syscalls);
// Call it often: it announces the calls that have blocked.
void syscalls_tick(struct syscalls *syscalls);
// Whether the filter's `max_calls` have been written, so that nothing more will be.
bool syscalls_done(const struct syscalls *syscalls);
// After the engine's last event: writes the calls that are still open.
void syscalls_finish(struct syscalls *syscalls);

// The rest is for engines.

// `call` has the entry's copies. `stack` is NULL if none was asked for.
void syscalls_enter(struct syscalls *syscalls, struct task_time event,
		    const struct syscall_call *call, const struct raw_stack *stack);
// An exit whose entry was not reported, as in a child's return from fork, is ignored.
void syscalls_exit(struct syscalls *syscalls, struct task_time event, int64_t result,
		   struct span copies);
// Call it after tasks_exec(), and before the exit from that call. The thread was `former_tid`. The
// trace of a launched command starts with the call that made its first exec.
void syscalls_exec(struct syscalls *syscalls, struct task_time event, pid_t former_tid);
// The signal reached the thread, or would have if it were not ignored.
void syscalls_signal(struct syscalls *syscalls, struct task_time event, int number,
		     struct span siginfo);
// Call it before tasks_exit(). `status` is as wait(2) gives it.
void syscalls_thread_exit(struct syscalls *syscalls, struct task_time event, int status);
// The thread runs on, but the engine has detached from it.
void syscalls_thread_detached(struct syscalls *syscalls, struct task_time event);
// `count` calls, signals and exits were dropped here, so open calls may have returned unseen.
void syscalls_lost(struct syscalls *syscalls, uint64_t time_ns, uint64_t count);
