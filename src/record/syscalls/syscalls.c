#include "record/syscalls/syscalls.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "syscall/decode.h"

#define BLOCKED_NS (100 * NS_PER_MS)

// A thread's latest call. The slot is kept from one call to the next, to reuse its buffer.
struct call_slot {
	bool is_open, announced;
	uint64_t time_ns;
	uint64_t running_ns; // from when its duration counts
	uint64_t noticed_ns; // by sonde's clock, when a tick first found it open; else 0
	uint32_t task;
	struct recorded_stack stack;
	struct syscall_call call;
	struct buffer copies;
};

DEFINE_MAP(slot_map, struct call_slot *)

struct syscalls {
	struct recorder *recorder;
	const struct call_filter *filter;
	bool has_stacks, stops_threads;
	bool filters_results; // the filter looks at calls once they have ended
	bool started; // false while a launched command has yet to exec
	uint64_t start_ns;
	uint64_t written; // calls
	struct slot_map slots; // by tid
	VECTOR(struct call_slot *) unannounced; // open calls, oldest first
};

static void start(struct syscalls *syscalls, uint64_t time_ns)
{
	syscalls->started = true;
	syscalls->start_ns = time_ns;
	CAPTURE_WRITE(syscalls->recorder->writer, CAPTURE_TRACE,
		      .trace = { time_ns, syscalls->has_stacks });
}

struct syscalls *syscalls_create(const struct trace_setup *setup, const struct call_filter *filter)
{
	struct syscalls *syscalls = xmalloc(sizeof(*syscalls));
	*syscalls = (struct syscalls){
		.recorder = setup->recorder,
		.filter = filter,
		.has_stacks = setup->stacks,
		.stops_threads = setup->stops_threads,
		.filters_results = call_filter_needs_results(filter),
	};
	if (setup->scope->kind != SCOPE_COMMAND)
		start(syscalls, 0);
	return syscalls;
}

static void slot_destroy(struct call_slot *slot)
{
	if (slot)
		buffer_free(&slot->copies);
	free(slot);
}

void syscalls_destroy(struct syscalls *syscalls)
{
	if (!syscalls)
		return;
	map_for_each(at, &syscalls->slots)
		slot_destroy(map_value(&syscalls->slots, at));
	slot_map_free(&syscalls->slots);
	vector_free(&syscalls->unannounced);
	free(syscalls);
}

bool syscalls_done(const struct syscalls *syscalls)
{
	return syscalls->filter->max_calls && syscalls->written >= syscalls->filter->max_calls;
}

static bool wants_event(const struct syscalls *syscalls, struct task_time event)
{
	uint64_t start_ns = syscalls->started ? syscalls->start_ns : event.time_ns;
	uint64_t elapsed_ns = event.time_ns - MIN(event.time_ns, start_ns);
	return !syscalls_done(syscalls) &&
	       call_filter_wants_event(syscalls->filter, event.pid, elapsed_ns);
}

static uint32_t task_id(struct syscalls *syscalls, struct task_time event)
{
	struct tasks *tasks = &syscalls->recorder->tasks;
	return tasks_thread_id(tasks, tasks_thread(tasks, event));
}

static struct call_slot *find_slot(const struct syscalls *syscalls, pid_t tid)
{
	struct call_slot **slot = slot_map_get(&syscalls->slots, tid);
	return slot ? *slot : NULL;
}

// Removes the thread's slot from the map, and returns it for the caller to own. It may be NULL.
static struct call_slot *take_slot(struct syscalls *syscalls, pid_t tid)
{
	struct call_slot *slot = find_slot(syscalls, tid);
	if (slot)
		slot_map_remove(&syscalls->slots, tid);
	return slot;
}

static void add_copies(struct call_slot *slot, struct span copies)
{
	buffer_put(&slot->copies, copies.data, copies.size);
	slot->call.copies = (struct span){ (uint8_t *)slot->copies.data, slot->copies.size };
}

static void write_call(struct syscalls *syscalls, const struct call_slot *slot,
		       enum capture_syscall_state state, uint64_t duration_ns)
{
	if (syscalls_done(syscalls))
		return;
	struct capture_syscall record = {
		.time_ns = slot->time_ns,
		.duration_ns = duration_ns,
		.task = slot->task,
		.stack = slot->stack.id,
		.state = state,
		.continued = slot->announced,
		.abi = slot->call.abi,
		.number = slot->call.number,
		.result = slot->call.result,
		.copies = slot->call.copies,
	};
	memcpy(record.args, slot->call.args, sizeof(record.args));
	RECORDER_WRITE_NAMED(syscalls->recorder, CAPTURE_SYSCALL, .syscall = record);
	syscalls->written += state != CAPTURE_SYSCALL_OPEN;
}

static void drop_unannounced(struct syscalls *syscalls, size_t index, size_t count)
{
	struct call_slot **at = &syscalls->unannounced.items[index];
	syscalls->unannounced.count -= count;
	memmove((void *)at, (void *)(at + count),
		(syscalls->unannounced.count - index) * sizeof(void *));
}

static bool never_returns(const struct syscall_call *call)
{
	const char *name = syscall_name(call->abi, call->number) ?: "";
	return string_equal(name, "exit") || string_equal(name, "exit_group");
}

// Announces the oldest open calls, so that lines come in the order in which calls were made.
static void announce(struct syscalls *syscalls, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		struct call_slot *slot = syscalls->unannounced.items[i];
		slot->is_open = !never_returns(&slot->call);
		write_call(syscalls, slot,
			   slot->is_open ? CAPTURE_SYSCALL_OPEN : CAPTURE_SYSCALL_UNFINISHED, 0);
		slot->announced = true;
	}
	drop_unannounced(syscalls, 0, count);
}

// `slot` may be NULL, or closed already. `end_ns` is 0 if nothing is known of the call's end.
static void close_call(struct syscalls *syscalls, struct call_slot *slot, uint64_t end_ns)
{
	if (!slot || !slot->is_open)
		return;
	slot->is_open = false;
	if (!slot->announced) {
		size_t older = syscalls->unannounced.count - 1;
		while (syscalls->unannounced.items[older] != slot)
			older--;
		drop_unannounced(syscalls, older, 1);
		announce(syscalls, syscalls->filters_results ? 0 : older);
	}
	uint64_t duration_ns = end_ns - MIN(end_ns, slot->running_ns);
	if (syscalls->started &&
	    call_filter_wants_call(syscalls->filter, &slot->call, duration_ns, slot->stack.depth))
		write_call(syscalls, slot,
			   slot->call.returned ? CAPTURE_SYSCALL_RETURNED :
						 CAPTURE_SYSCALL_UNFINISHED,
			   duration_ns);
}

static void close_all(struct syscalls *syscalls, uint64_t end_ns)
{
	while (syscalls->unannounced.count)
		close_call(syscalls, syscalls->unannounced.items[0], end_ns);
	map_for_each(at, &syscalls->slots) {
		close_call(syscalls, map_value(&syscalls->slots, at), end_ns);
		slot_destroy(map_value(&syscalls->slots, at));
	}
	slot_map_free(&syscalls->slots);
}

// At a call's entry, pc is past the system call instruction. For rt_sigreturn that is also past the
// end of the signal trampoline, which the unwinder must recognise, so pc is moved back.
static struct recorded_stack stack_of_call(struct recorder *recorder, struct thread *thread,
					   const struct call_slot *slot, struct raw_stack stack)
{
	struct registers registers;
	if (stack.registers && !stack.is_foreign && slot->call.number == SYS_rt_sigreturn) {
		registers = *stack.registers;
		registers.pc -= arch_native()->syscall_size;
		stack.registers = &registers;
	}
	return recorder_stack(recorder, thread, slot->time_ns, &stack);
}

void syscalls_enter(struct syscalls *syscalls, struct task_time event,
		    const struct syscall_call *call, const struct raw_stack *stack)
{
	struct call_slot *slot = find_slot(syscalls, event.tid);
	close_call(syscalls, slot, 0);
	if (!wants_event(syscalls, event))
		return;
	if (!slot)
		slot = *slot_map_put(&syscalls->slots, event.tid) = xcalloc(1, sizeof(*slot));
	*slot = (struct call_slot){
		.is_open = true,
		.time_ns = event.time_ns,
		.running_ns = event.time_ns,
		.call = *call,
		.copies = { slot->copies.data, 0, slot->copies.capacity },
	};
	slot->call.returned = false;
	slot->call.result = 0;
	syscall_drop_unused_args(&slot->call);
	add_copies(slot, call->copies);
	vector_push(&syscalls->unannounced, slot);

	// Until a launched command's exec, the name and the stack are sonde's.
	if (!syscalls->started)
		return;
	struct recorder *recorder = syscalls->recorder;
	struct thread *thread = tasks_thread(&recorder->tasks, event);
	slot->task = tasks_thread_id(&recorder->tasks, thread);
	if (stack)
		slot->stack = stack_of_call(recorder, thread, slot, *stack);
	if (syscalls->stops_threads)
		slot->running_ns = recorder_now_ns(recorder);
}

void syscalls_exit(struct syscalls *syscalls, struct task_time event, int64_t result,
		   struct span copies)
{
	struct call_slot *slot = find_slot(syscalls, event.tid);
	if (!slot || !slot->is_open)
		return;
	slot->call.returned = true;
	slot->call.result = result;
	add_copies(slot, copies);
	close_call(syscalls, slot, event.time_ns);
}

static void end_thread(struct syscalls *syscalls, struct task_time event)
{
	struct call_slot *slot = take_slot(syscalls, event.tid);
	close_call(syscalls, slot, event.time_ns);
	slot_destroy(slot);
}

void syscalls_exec(struct syscalls *syscalls, struct task_time event, pid_t former_tid)
{
	struct call_slot *slot = take_slot(syscalls, former_tid);
	end_thread(syscalls, event); // the leader, if another thread made the call
	if (slot)
		*slot_map_put(&syscalls->slots, event.tid) = slot;
	if (syscalls->started)
		return;
	bool is_open = slot && slot->is_open;
	start(syscalls, is_open ? slot->time_ns : event.time_ns);
	if (is_open)
		slot->task = task_id(syscalls, event);
}

// Whether to write a signal or an exit. If so, the calls that came before it are announced.
static bool prepare_for_event(struct syscalls *syscalls, struct task_time event)
{
	if (!syscalls->started || syscalls->filters_results || !wants_event(syscalls, event))
		return false;
	announce(syscalls, syscalls->unannounced.count);
	return !syscalls_done(syscalls);
}

void syscalls_signal(struct syscalls *syscalls, struct task_time event, int number,
		     struct span siginfo)
{
	if (prepare_for_event(syscalls, event))
		RECORDER_WRITE_NAMED(
			syscalls->recorder, CAPTURE_SIGNAL,
			.signal = { event.time_ns, task_id(syscalls, event), number, siginfo });
}

void syscalls_thread_exit(struct syscalls *syscalls, struct task_time event, int status)
{
	end_thread(syscalls, event);
	if (prepare_for_event(syscalls, event))
		RECORDER_WRITE_NAMED(syscalls->recorder, CAPTURE_EXIT,
				     .exit = { event.time_ns, task_id(syscalls, event), status });
}

void syscalls_thread_detached(struct syscalls *syscalls, struct task_time event)
{
	if (!syscalls->started) // a launched command that is detached at its exec
		syscalls_exec(syscalls, event, event.tid);
	end_thread(syscalls, event);
}

// An exit does not say which call it ends, so after a loss it could be paired with the wrong entry.
void syscalls_lost(struct syscalls *syscalls, uint64_t time_ns, uint64_t count)
{
	close_all(syscalls, 0);
	if (!syscalls->started)
		start(syscalls, time_ns); // the exec may be among the lost events
	if (!syscalls_done(syscalls))
		recorder_loss(syscalls->recorder,
			      (struct capture_loss){ time_ns, CAPTURE_LOSS_OVERFLOW, count });
}

// Events may arrive late, so a call counts as blocked by how long sonde has known of it.
void syscalls_tick(struct syscalls *syscalls)
{
	if (!syscalls->started || syscalls->filters_results || !syscalls->unannounced.count)
		return;
	uint64_t now = now_ns();
	size_t blocked = 0;
	vector_for_each(slot, &syscalls->unannounced) {
		(*slot)->noticed_ns = (*slot)->noticed_ns ?: now;
		blocked += now - (*slot)->noticed_ns >= BLOCKED_NS;
	}
	announce(syscalls, blocked);
}

void syscalls_finish(struct syscalls *syscalls)
{
	close_all(syscalls, recorder_now_ns(syscalls->recorder));
	if (!syscalls->started)
		start(syscalls, 0);
}
