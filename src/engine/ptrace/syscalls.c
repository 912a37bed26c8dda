#include "engine/ptrace/syscalls.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/alarm.h"
#include "base/spin.h"
#include "record/tasks/ptrace_watch.h"
#include "syscall/copy.h"
#include "target/procfs/memory.h"
#include "target/ptrace/seccomp_filter.h"

#define PUMP_MS 20
// On a shared CPU, a spin that finds no stop costs as much as twenty stops.
#define MAX_SPINS_SKIPPED 1023
// After this many unselected calls in a row, we block in wait(2) and let an alarm end the wait.
#define LONG_UNSELECTED_RUN 8

struct syscall_engine {
	struct watch watch;
	struct trace_setup setup;
	struct sock_fprog filter;
	struct buffer copies;
	struct spin spin;
	struct alarm alarm; // runs only during unselected calls, when it cannot interrupt our I/O
	uint64_t unselected_calls; // since the last stop that gave us work
	pid_t hidden_pid; // the latest process whose memory was found to be hidden
	pid_t detached_pid; // the latest process of which a thread was detached
	bool is_stopped; // the trace has ended, and we only resume the target
};

// Calls that change what the recorder knows of a process, which we watch even if not selected.
enum side_effect {
	NO_EFFECT,
	MAPS_CODE,
	RENAMES,
};

static enum side_effect possible_effect(uint32_t abi, uint32_t number)
{
	if (abi != arch_native()->syscall_abi)
		return NO_EFFECT;
	if (number == SYS_mmap || number == SYS_mprotect || number == SYS_pkey_mprotect)
		return MAPS_CODE;
	return number == SYS_prctl ? RENAMES : NO_EFFECT;
}

static enum side_effect effect_of(const struct syscall_engine *engine,
				  const struct syscall_call *call)
{
	enum side_effect effect = possible_effect(call->abi, call->number);
	if (effect == MAPS_CODE && engine->setup.stacks && call->args[2] & PROT_EXEC)
		return effect;
	return effect == RENAMES && call->args[0] == PR_SET_NAME ? effect : NO_EFFECT;
}

static bool must_stop_for(const void *context, uint32_t abi, uint32_t number)
{
	const struct trace_setup *setup = context;
	enum side_effect effect = possible_effect(abi, number);
	return syscall_selection_plan(setup->selection, abi, number)->selected ||
	       effect == RENAMES || (effect == MAPS_CODE && setup->stacks);
}

static const struct syscall_plan *plan_of(const struct syscall_engine *engine,
					  const struct syscall_call *call)
{
	return syscall_selection_plan(engine->setup.selection, call->abi, call->number);
}

// One thread's memory and descriptors, during one stop.
struct copy_context {
	pid_t tid;
	bool has_failed;
};

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
	struct copy_context *from = context;
	size_t got = target_read(from->tid, address, out, size);
	from->has_failed |= size && !got;
	return got;
}

static size_t read_fd_path(void *context, int fd, char *out, size_t size)
{
	struct copy_context *from = context;
	char link[48];
	if (fd == AT_FDCWD)
		snprintf(link, sizeof(link), "/proc/%d/cwd", proc_number(from->tid));
	else
		snprintf(link, sizeof(link), "/proc/%d/fd/%d", proc_number(from->tid), fd);
	ssize_t length = readlink(link, out, size);
	from->has_failed |= length < 0 && errno == EACCES;
	return MAX(length, 0);
}

static void count_gap(struct syscall_engine *engine)
{
	struct recorder *recorder = engine->watch.recorder;
	recorder_loss(recorder,
		      (struct capture_loss){ recorder_now_ns(recorder), CAPTURE_LOSS_GAP, 1 });
}

static void note_if_hidden(struct syscall_engine *engine, const struct tracee *tracee)
{
	struct proc_status status;
	if (engine->hidden_pid == tracee->pid || !target_is_hidden(tracee->tid) ||
	    !proc_read_status(tracee->pid, &status))
		return;
	engine->hidden_pid = tracee->pid;
	count_gap(engine);
	notes_add_file(&engine->watch.recorder->notes,
		       "%s (pid %d) is not dumpable, so the kernel hides its memory and its calls "
		       "show no paths, data or stacks; run sonde as root",
		       status.comm, tracee->pid);
}

static struct span copy(struct syscall_engine *engine, struct tracee *tracee,
			const struct syscall_call *call)
{
	engine->copies.size = 0;
	struct copy_context from = { tracee->tid };
	syscall_copy(plan_of(engine, call), call,
		     &(struct syscall_source){ read_memory, read_fd_path, &from }, &engine->copies);
	if (from.has_failed)
		note_if_hidden(engine, tracee);
	return (struct span){ (const uint8_t *)engine->copies.data, engine->copies.size };
}

static void at_entry(struct syscall_engine *engine, const struct stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct syscall_call *call = tracee->data = tracee->data ?: xmalloc(sizeof(*call));
	*call = (struct syscall_call){ .abi = stop->entry.abi, .number = stop->entry.number };
	memcpy(call->args, stop->entry.args, sizeof(call->args));
	bool is_selected = plan_of(engine, call)->selected;
	tracee->wants_exit = is_selected || effect_of(engine, call);
	if (!is_selected)
		return;

	struct raw_stack stack;
	bool has_stack =
		engine->setup.stacks && live_stack_of(&engine->watch.stack, tracee, &stack);
	call->copies = copy(engine, tracee, call);
	syscalls_enter(engine->setup.syscalls, watch_event(&engine->watch, stop), call,
		       has_stack ? &stack : NULL);
}

static void at_exit(struct syscall_engine *engine, const struct stop *stop)
{
	struct syscall_call *call = stop->tracee->data;
	struct tasks *tasks = &engine->watch.recorder->tasks;
	struct task_time event = watch_event(&engine->watch, stop);
	struct proc_status status;
	if (!call)
		return;
	call->returned = true;
	call->result = stop->result;
	enum side_effect effect =
		syscall_failed(call->result) ? NO_EFFECT : effect_of(engine, call);
	if (effect == MAPS_CODE)
		tasks_read_mappings(tasks, event);
	else if (effect == RENAMES && proc_read_status(event.tid, &status))
		tasks_rename(tasks, event, status.comm);
	if (!plan_of(engine, call)->selected)
		return;
	struct span copies = copy(engine, stop->tracee, call);
	tracee_resume(stop->tracee);
	syscalls_exit(engine->setup.syscalls, event, call->result, copies);
}

static void at_detach(struct syscall_engine *engine, const struct stop *stop)
{
	struct task_time event = watch_event(&engine->watch, stop);
	const struct launch *launch = engine->watch.scope->launch;
	// Until its exec, a launched command has our own name.
	if (launch && launch->pid == event.pid && launch_is_starting(launch))
		tasks_rename(&engine->watch.recorder->tasks, event, base_name(launch->program));
	syscalls_thread_detached(engine->setup.syscalls, event);
	bool is_early = stop->tracee->conflict || tracer_failure(engine->watch.tracer);
	if (is_early && engine->detached_pid != stop->tracee->pid)
		count_gap(engine);
	engine->detached_pid = stop->tracee->pid;
}

static void report(struct syscall_engine *engine, const struct stop *stop)
{
	struct syscalls *syscalls = engine->setup.syscalls;
	struct task_time event = watch_event(&engine->watch, stop);
	if (stop->kind == STOP_ENTRY)
		at_entry(engine, stop);
	else if (stop->kind == STOP_EXIT)
		at_exit(engine, stop);
	else if (stop->kind == STOP_SIGNAL)
		syscalls_signal(
			syscalls, event, stop->signal.info.si_signo,
			(struct span){ (const void *)&stop->signal.info, sizeof(siginfo_t) });
	else if (stop->kind == STOP_DEATH && !stop->is_replaced)
		syscalls_thread_exit(syscalls, event, stop->status);
	else if (stop->kind == STOP_DETACHED)
		at_detach(engine, stop);
	watch_follow(&engine->watch, stop);
	if (stop->kind == STOP_EXEC)
		syscalls_exec(syscalls, event, stop->former_tid);
}

static void handle(struct syscall_engine *engine, const struct stop *stop)
{
	if (stop->kind == STOP_ENTRY &&
	    !must_stop_for(&engine->setup, stop->entry.abi, stop->entry.number)) {
		engine->unselected_calls++;
		stop->tracee->wants_exit = false;
		return;
	}
	engine->unselected_calls = 0;
	alarm_stop(&engine->alarm);
	if (!engine->is_stopped)
		report(engine, stop);
	if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		free(stop->tracee->data);
		engine->watch.engine.ended = !tracer_count(engine->watch.tracer);
	}
}

// This takes one system call, where returning to the caller's loop takes three.
static bool await_sigchld(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return sigtimedwait(&set, NULL, &(struct timespec){ .tv_nsec = PUMP_MS * NS_PER_MS }) > 0;
}

// A thread that we have just resumed is often about to stop again.
static const struct stop *next_stop(struct syscall_engine *engine, bool expects_one)
{
	if (expects_one && engine->unselected_calls >= LONG_UNSELECTED_RUN &&
	    spin_skip(&engine->spin) && alarm_start(&engine->alarm, PUMP_MS * NS_PER_MS))
		return tracer_wait(engine->watch.tracer);
	const struct stop *stop = tracer_next(engine->watch.tracer);
	if (stop || !expects_one)
		return stop;
	if (spin_begin(&engine->spin)) {
		do
			stop = tracer_next(engine->watch.tracer);
		while (spin_again(&engine->spin, stop));
	}
	// The first SIGCHLD may be that of a stop that we have handled.
	for (int tries = 0; !stop && tries < 2 && await_sigchld(); tries++)
		stop = tracer_next(engine->watch.tracer);
	return stop;
}

// The caller consumes the SIGCHLD that ends our wait, so we look for stops first and wait second.
static bool pump(struct engine *base, int wake_fd)
{
	struct syscall_engine *engine = (struct syscall_engine *)base;
	uint64_t deadline_ns = now_ns() + PUMP_MS * NS_PER_MS;
	int wait_ms = PUMP_MS;
	for (const struct stop *stop = NULL; (stop = next_stop(engine, stop && wait_ms));) {
		handle(engine, stop);
		if (stop->kind == STOP_DEATH || stop->time_ns > deadline_ns)
			wait_ms = 0;
		if (stop->time_ns > deadline_ns)
			break;
	}
	alarm_stop(&engine->alarm);
	return poll(&(struct pollfd){ .fd = wake_fd, .events = POLLIN }, 1, wait_ms) > 0;
}

static void forget_calls(struct syscall_engine *engine)
{
	size_t cursor = 0;
	for (struct tracee *tracee; (tracee = tracer_each(engine->watch.tracer, &cursor));)
		free(TAKE(tracee->data));
}

static void stop(struct engine *base, struct capture_end *end UNUSED)
{
	struct syscall_engine *engine = (struct syscall_engine *)base;
	engine->is_stopped = true;
	forget_calls(engine);
	if (!base->holds_target)
		watch_detach_all(&engine->watch);
}

static void destroy(struct engine *base)
{
	struct syscall_engine *engine = (struct syscall_engine *)base;
	forget_calls(engine);
	watch_deinit(&engine->watch);
	alarm_deinit(&engine->alarm);
	buffer_free(&engine->copies);
	free(engine->filter.filter);
	free(engine);
}

struct error *ptrace_syscalls_create(const struct trace_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	const struct scope *scope = setup->scope;
	if (scope->cpus.count)
		return error_create(ENOTSUP, "run as root, or leave out -C",
				    "ptrace cannot tell on which CPU a call is made");
	if (setup->kernel_stacks)
		notes_add(&setup->recorder->notes,
			  "kernel frames need the BPF engine, which needs root");

	struct syscall_engine *engine = xcalloc(1, sizeof(*engine));
	AUTO(engine_cleanup) struct engine *base = &engine->watch.engine;
	base->ops = &ops;
	engine->setup = *setup;
	engine->spin.max_skips = MAX_SPINS_SKIPPED;
	bool filters = setup->uses_seccomp && !syscall_selection_is_total(setup->selection);
	if (filters && !seccomp_filter_is_possible()) {
		notes_add(&setup->recorder->notes,
			  "--seccomp-bpf has no effect, since this kernel allows no such filter");
		filters = false;
	}
	struct tracer_options options = { .resume_mode = filters ? RESUME_CONT : RESUME_SYSCALL,
					  .kill_on_exit = filters,
					  .detaches_on_conflict = !filters,
					  .uses_idle_poll = true };
	TRY(watch_init(&engine->watch, setup->recorder, scope, options));
	if (filters)
		scope->launch->filter = engine->filter =
			seccomp_filter_build(must_stop_for, setup, SYSCALL_NUMBER_LIMIT);
	*ret = TAKE(base);
	return NULL;
}
