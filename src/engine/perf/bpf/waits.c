#include "engine/perf/bpf/waits.h"

#include "engine/perf/bpf/wakers.h"
#include "record/stacks/live_stack.h"

// A thread's latest wait.
struct timed_wait {
	uint64_t since_ns;
	uint64_t written_ns; // it has samples up to this time, or none if this is 0
	uint64_t read_ns; // if its stack was read from the thread's memory: when that was done
	struct recorded_stack stack; // with an id of 0 until it is known
	uint32_t task, cpu;
	bool has_kernel_frames, is_over;
};
DEFINE_MAP(timed_wait_map, struct timed_wait)
DEFINE_MAP(uncounted_map, int64_t)

struct timed_waits {
	struct sampler_core *core;
	struct memory_requests *requests;
	struct wakers wakers;
	struct timed_wait_map threads;
	struct uncounted_map uncounted; // by stack: its weight, less its samples times the period
	struct live_stack live;
	uint64_t start_ns, period_ns;
	uint64_t sampled_ns;
};

struct timed_waits *timed_waits_create(struct sampler_core *core, struct memory_requests *requests,
				       uint64_t start_ns)
{
	struct timed_waits *waits = xmalloc(sizeof(*waits));
	*waits = (struct timed_waits){ core, requests, .start_ns = start_ns,
				       .period_ns = requests->programs->settings.period_ns };
	wakers_init(&waits->wakers, core);
	return waits;
}

void timed_waits_destroy(struct timed_waits *waits)
{
	if (!waits)
		return;
	wakers_deinit(&waits->wakers);
	timed_wait_map_free(&waits->threads);
	uncounted_map_free(&waits->uncounted);
	live_stack_deinit(&waits->live);
	free(waits);
}

static struct task_time task_time_of(const struct timed_waits *waits,
				     const struct ring_event *header)
{
	return (struct task_time){ recorder_time_ns(waits->core->recorder, header->time_ns),
				   header->ids.pid, header->ids.tid };
}

// Rounding each wait by itself would favour some lengths, so the remainder carries over to this
// stack's next wait.
static uint32_t count_samples(struct timed_waits *waits, uint32_t stack, uint64_t weight_ns)
{
	int64_t period_ns = (int64_t)waits->period_ns;
	int64_t *uncounted_ns = uncounted_map_put(&waits->uncounted, stack);
	*uncounted_ns += (int64_t)weight_ns;
	int64_t count = MIN(MAX((*uncounted_ns + period_ns / 2) / period_ns, 1), UINT32_MAX);
	*uncounted_ns -= count * period_ns;
	return count;
}

// Writes the wait up to `time_ns`. A `weight_ns` of 0 stands for the length of that part.
static void write_until(struct timed_waits *waits, struct timed_wait *wait, uint64_t time_ns,
			uint64_t weight_ns)
{
	struct recorder *recorder = waits->core->recorder;
	uint64_t from_ns = wait->written_ns ?: MAX(wait->since_ns, waits->start_ns);
	uint64_t least_ns =
		wait->written_ns ? 1 : MAX(waits->period_ns / 2, waits->core->setup->min_wait_ns);
	if (!wait->stack.id || time_ns < wait->read_ns ||
	    (!weight_ns && time_ns < from_ns + least_ns))
		return;
	struct capture_sample sample = {
		.time_ns = recorder_time_ns(recorder, time_ns),
		.task = wait->task,
		.cpu = wait->cpu,
		.event = waits->core->accounting.accounts.items[0].id,
		.weight = weight_ns ?: time_ns - from_ns,
		.waiting = true,
	};
	sample.repeats = count_samples(waits, wait->stack.id, sample.weight) - 1;
	recorder_sample(recorder, sample, wait->stack);
	waits->sampled_ns += sample.weight;
	wait->written_ns = time_ns;
}

static void close_wait(struct timed_waits *waits, struct timed_wait *wait, struct capture_wake wake)
{
	wake.task = wait->task;
	if (wait->written_ns && !wait->is_over)
		CAPTURE_WRITE(waits->core->recorder->writer, CAPTURE_WAKE, .wake = wake);
	wait->is_over = true;
}

static void unwind_wait(struct timed_waits *waits, struct timed_wait *wait, struct task_time at,
			struct raw_stack raw, bool reads_memory)
{
	struct sampler_core *core = waits->core;
	struct thread *thread = task_sync_thread(&core->task_sync, at);
	struct span kernel_frames = raw.kernel_frames;
	if (task_sync_has_exited(&core->task_sync, thread))
		raw.registers = NULL;
	reads_memory &= raw.registers != NULL;
	thread->thread_pointer = raw.thread_pointer;
	if (reads_memory)
		raw = live_stack_at(&waits->live, at.tid, raw.registers);
	raw.kernel_frames = kernel_frames;
	raw.in_kernel = !reads_memory && !raw.copy.bytes.size;
	wait->task = tasks_thread_id(&core->recorder->tasks, thread);
	wait->stack = recorder_stack(core->recorder, thread, at.time_ns, &raw);
	wait->read_ns = reads_memory ? now_ns() : 0;
	if (wait->stack.missing)
		memory_requests_extend(waits->requests, at.tid,
				       raw.registers->value[arch_native()->sp],
				       wait->stack.missing);
}

void timed_waits_add(struct timed_waits *waits, const struct ring_event *header,
		     const struct wait_event *event, struct raw_stack raw, bool may_read)
{
	struct timed_wait *wait = timed_wait_map_put(&waits->threads, header->ids.tid);
	if (event->since_ns > wait->since_ns) {
		close_wait(waits, wait, (struct capture_wake){ .waker = CAPTURE_WAKER_UNKNOWN });
		*wait = (struct timed_wait){ event->since_ns, .cpu = event->cpu };
	}
	if (event->since_ns < wait->since_ns || wait->is_over) // the scan was overtaken
		return;
	bool reads_memory = may_read && event->is_part && !raw.is_foreign;
	bool has_user_part =
		raw.registers && (!event->is_part || raw.copy.bytes.size || reads_memory);
	if (!wait->stack.id && (has_user_part || (event->has_no_memory && raw.kernel_frames.size)))
		unwind_wait(waits, wait, task_time_of(waits, header), raw, reads_memory);
	else if (wait->stack.id && !wait->has_kernel_frames)
		wait->stack.id = stacks_add_kernel(&waits->core->recorder->stacks, wait->stack.id,
						   raw.kernel_frames);
	wait->has_kernel_frames |= wait->stack.id && raw.kernel_frames.size;
	if (header->flags & EVENT_IS_FROM_SCAN)
		write_until(waits, wait, header->time_ns, 0);
}

void timed_waits_end(struct timed_waits *waits, const struct ring_event *header,
		     const struct wake_event *event, struct raw_stack raw)
{
	struct timed_wait *wait = timed_wait_map_get(&waits->threads, event->waiter.tid);
	if (!wait || wait->since_ns != event->since_ns || wait->is_over)
		return;
	write_until(waits, wait, header->time_ns, event->weight_ns);
	struct capture_wake wake = { 0 };
	if (wait->written_ns) {
		waits->core->thinned += event->thinned;
		wake = wakers_identify(&waits->wakers, task_time_of(waits, header), event,
				       header->flags & EVENT_HAS_USER_MODE, raw);
	}
	close_wait(waits, wait, wake);
}

void timed_waits_exit(struct timed_waits *waits, pid_t tid)
{
	struct timed_wait *wait = timed_wait_map_get(&waits->threads, tid);
	if (!wait)
		return;
	close_wait(waits, wait, (struct capture_wake){ .waker = CAPTURE_WAKER_UNKNOWN });
	timed_wait_map_remove(&waits->threads, tid);
}

void timed_waits_close(const struct timed_waits *waits, struct activity_totals totals,
		       struct capture_end *end)
{
	uint64_t asleep_ns = totals.ns[ACTIVITY_ASLEEP];
	end->queued_ns = totals.ns[ACTIVITY_QUEUED];
	end->stackless_ns = asleep_ns - MIN(waits->sampled_ns, asleep_ns);
	end->thread_ns = end->cpu_ns + end->queued_ns + asleep_ns;
}
