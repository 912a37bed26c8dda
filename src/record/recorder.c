#include "record/recorder.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/utsname.h>

#include "base/bundle.h"
#include "base/clock.h"
#include "base/escape.h"
#include "target/procfs/memory.h"

#define SUBMIT_NS (50 * NS_PER_MS)
#define FLUSH_NS NS_PER_S
// Enough to get a debug file and then its supplement from a slow server.
#define DOWNLOAD_WAIT_NS (7 * NS_PER_S)
#define LONGEST_DOWNLOAD_WAIT_S 86400
#define DRAIN_NS (2 * NS_PER_MS) // the time that one tick may spend on the backlog
#define RECORDS_AT_ONCE 64
#define NAME_BYTES_PER_FRAME 256

static uint64_t choose_download_wait_ns(struct notes *notes)
{
	const char *text = getenv(DOWNLOAD_WAIT_VARIABLE);
	if (!text || !*text)
		return DOWNLOAD_WAIT_NS;
	char *end;
	double seconds = strtod(text, &end);
	if (!*end && seconds >= 0)
		return (uint64_t)(MIN(seconds, LONGEST_DOWNLOAD_WAIT_S) * NS_PER_S);
	notes_add(notes,
		  DOWNLOAD_WAIT_VARIABLE " is ignored: give it a number of seconds, not '%s'",
		  text);
	return DOWNLOAD_WAIT_NS;
}

static struct recorder *create(struct capture_writer *writer, struct capture_meta meta)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	recorder->writer = writer;
	recorder->flush_period_ns = FLUSH_NS;
	recorder->max_lag_ns = UINT64_MAX;
	recorder->memory.read = target_read;
	recorder->start_ns = meta.monotonic_ns;
	recorder->submitted_ns = recorder->flushed_ns = now_ns();
	meta.writer = "sonde " SONDE_VERSION;
	CAPTURE_WRITE(writer, CAPTURE_META, .meta = meta);

	notes_init(&recorder->notes, writer);
	binary_set_init(&recorder->binaries, &recorder->notes);
	tasks_init(&recorder->tasks, &recorder->binaries, recorder->start_ns, meta.realtime_ns);
	stacks_init(&recorder->stacks, writer, &recorder->binaries, namer_create(&recorder->notes));
	recorder->backlog = (struct trace_backlog){ writer, recorder->stacks.namer };
	recorder->download_wait_ns = choose_download_wait_ns(&recorder->notes);
	recorder->branch_stacks = (struct branch_stacks){ &recorder->stacks, &recorder->tasks };
	unwinder_init(&recorder->unwinder, &recorder->binaries);
	recorder->queue =
		stack_queue_create(&recorder->stacks, &recorder->tasks, &recorder->unwinder);
	return recorder;
}

struct recorder *recorder_create(struct capture_writer *writer, const char *engine,
				 char *const command[])
{
	AUTO_BUFFER struct buffer line = { 0 };
	escape_shell_words(&line, command);
	struct utsname system = { 0 };
	uname(&system);
	struct capture_meta meta = {
		.engine = engine,
		.command = buffer_text(&line),
		.host = system.nodename,
		.kernel = system.release,
		.arch = arch_native()->name,
		.monotonic_ns = now_ns(),
		.realtime_ns = clock_ns(CLOCK_REALTIME),
	};
	return create(writer, meta);
}

struct recorder *recorder_create_past(struct capture_writer *writer, struct capture_meta meta,
				      const struct past_recording *past)
{
	struct recorder *recorder = create(writer, meta);
	recorder->binaries.past = past;
	return recorder;
}

static void prepare_if_libc(void *binaries, const struct target_mapping *mapping)
{
	const char *name = base_name(mapping->path);
	if (!mapping->executable || !starts_with(name, "libc.so"))
		return;
	const struct binary *binary =
		binary_for_mapping(binaries, getpid(), mapping, clock_ns(CLOCK_REALTIME));
	if (binary && binary->image)
		image_prepare_names(binary->image);
}

void recorder_preload_libc(struct recorder *recorder)
{
	if (!bundle_launcher())
		proc_each_mapping(getpid(), prepare_if_libc, &recorder->binaries);
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	stack_queue_destroy(recorder->queue);
	trace_backlog_deinit(&recorder->backlog);
	namer_destroy(recorder->stacks.namer);
	branch_stacks_deinit(&recorder->branch_stacks);
	stacks_deinit(&recorder->stacks);
	tasks_clear(&recorder->tasks);
	binary_set_deinit(&recorder->binaries);
	notes_deinit(&recorder->notes);
	vector_free(&recorder->cpus);
	buffer_free(&recorder->rates);
	vector_free(&recorder->list.frames);
	target_memory_deinit(&recorder->memory);
	unwinder_deinit(&recorder->unwinder);
	free(recorder);
}

uint32_t recorder_event(struct recorder *recorder, struct capture_event event)
{
	struct buffer *rates = &recorder->rates;
	buffer_printf(rates, "%s%s", rates->size ? ", " : "", event.name);
	if (event.period)
		buffer_printf(rates, " once in %" PRIu64, event.period);
	else
		buffer_printf(rates, " at %u Hz", event.frequency_hz);
	return CAPTURE_WRITE(recorder->writer, CAPTURE_EVENT, .event = event);
}

struct unwind_result recorder_unwind(struct recorder *recorder, struct process *process,
				     const struct raw_stack *raw)
{
	if (raw->registers && raw->is_foreign)
		notes_add(&recorder->notes, "stacks of 32-bit processes have only their innermost "
					    "frame; build for 64 bits to see the callers");
	return raw_stack_unwind(raw, process, &recorder->unwinder);
}

static void identify_thread(struct thread *thread, const struct raw_stack *raw)
{
	thread->thread_pointer = raw->thread_pointer ?: thread->thread_pointer;
	struct proc_status status;
	if (unlikely(!thread->inner_tid) && raw->is_stopped &&
	    proc_read_status(thread->tid, &status))
		thread->inner_tid = status.inner_tid;
}

static void check_access(struct recorder *recorder, struct process *process)
{
	if (!process->was_checked_for_access && target_is_hidden(process->pid))
		notes_add_file(
			&recorder->notes,
			"%s has no script frames, since sonde may not read its memory; record as "
			"root, or let sonde start it",
			process->comm);
	process->was_checked_for_access = true;
}

static struct recorded_stack stack_with_runtimes(struct recorder *recorder, struct thread *thread,
						 uint64_t time_ns, const struct raw_stack *raw)
{
	struct process *process = thread->process;
	struct frame_list *list = &recorder->list;
	struct unwind_request request = raw_stack_request(raw, process, &recorder->unwinder);
	identify_thread(thread, raw);
	target_memory_select(&recorder->memory, process->pid, thread->tid,
			     raw->is_stopped ? now_ns() : recorder->start_ns + time_ns);
	struct runtime_stack stack = {
		.request = &request,
		.copy = request.stack,
		.memory = &recorder->memory,
		.is_stopped = raw->is_stopped,
		.inner_tid = thread->inner_tid,
		.thread_pointer = thread->thread_pointer,
		.payload = raw->payload,
		.list = list,
	};
	runtime_set_walk(&process->runtimes, &stack, recorder->unwinder.frames, RECORDER_MAX_DEPTH);
	uint64_t max_lag_ns = runtime_set_max_lag_ns(&process->runtimes);
	recorder->max_lag_ns = MIN(recorder->max_lag_ns, max_lag_ns);
	if (max_lag_ns != UINT64_MAX) // a runtime reads the process
		check_access(recorder, process);
	struct recorded_stack recorded = recorded_stack_of((struct unwind_result){
		list->frames.count, list->whole, list->missing, list->extent });
	recorded.needs_stop = list->needs_stop;
	recorded.uses_stop = list->uses_stop;
	recorded.id = stacks_add_list(&recorder->stacks, recorded.root, process, list);
	return recorded;
}

// Without a runtime, the unwinder's array is interned in place: a list would only be a copy of it.
static struct recorded_stack user_stack(struct recorder *recorder, struct thread *thread,
					uint64_t time_ns, const struct raw_stack *raw)
{
	struct process *process = thread->process;
	// The mappings and the generated code of a process must reach the capture in time order.
	stack_queue_drain_process(recorder->queue, process);
	if (process->jit)
		jit_set_time(process->jit, time_ns);
	if (unlikely(process->runtimes.count) && raw->registers && !raw->is_foreign)
		return stack_with_runtimes(recorder, thread, time_ns, raw);
	struct unwind_result result = recorder_unwind(recorder, process, raw);
	recorder->gapped_callchains += result.has_gaps;
	struct recorded_stack stack = recorded_stack_of(result);
	stack.id = stacks_add_native(&recorder->stacks, stack.root, process,
				     recorder->unwinder.frames, result.depth);
	return stack;
}

static void count_stack(struct recorder *recorder, const struct thread *thread,
			const struct raw_stack *raw)
{
	if (recorder->observe)
		recorder->observe(recorder->observer, thread, raw);
	recorder->in_kernel += raw->in_kernel;
	thread->process->is_starting &= raw->in_kernel && !raw->copy.bytes.size;
}

struct recorded_stack recorder_stack(struct recorder *recorder, struct thread *thread,
				     uint64_t time_ns, const struct raw_stack *raw)
{
	enum capture_root root =
		raw->is_partial ? CAPTURE_ROOT_TRUNCATED : CAPTURE_ROOT_KERNEL_ONLY;
	// A root's value is also the id of its stack.
	struct recorded_stack stack = { .id = root, .root = root };
	count_stack(recorder, thread, raw);
	if (raw_stack_has_user_part(raw, thread->process))
		stack = user_stack(recorder, thread, time_ns, raw);
	stack.id = stacks_add_kernel(&recorder->stacks, stack.id, raw->kernel_frames);
	stack.depth += raw->kernel_frames.size / sizeof(uint64_t);
	return stack;
}

// A runtime is called on the recording thread, and may read the target as it is now.
static bool suits_workers(const struct process *process, const struct raw_stack *raw)
{
	return raw->registers && !raw->is_foreign && !process->runtimes.count &&
	       raw_stack_has_user_part(raw, process);
}

void recorder_queue_stack(struct recorder *recorder, struct thread *thread, uint64_t time_ns,
			  const struct raw_stack *raw, stack_handler *handle, void *context,
			  struct span item)
{
	struct stack_queue *queue = recorder->queue;
	struct stack_receiver receiver = { handle, context, item };
	if (stack_queue_adapt(queue, time_ns) && suits_workers(thread->process, raw)) {
		count_stack(recorder, thread, raw);
		stack_queue_add(queue, thread->process, time_ns, raw, &receiver);
	} else {
		stack_queue_add_recorded(queue, recorder_stack(recorder, thread, time_ns, raw),
					 &receiver);
	}
}

void recorder_drain_stacks(struct recorder *recorder)
{
	stack_queue_drain(recorder->queue);
}

struct cpu_sample_counts *recorder_cpu(struct recorder *recorder, uint32_t cpu)
{
	cpu = MIN(cpu, CPU_SETSIZE); // an imported file may say anything
	return vector_slot(&recorder->cpus, cpu);
}

void recorder_sample(struct recorder *recorder, struct capture_sample sample,
		     struct recorded_stack stack)
{
	sample.stack = stack.id;
	CAPTURE_WRITE(recorder->writer, CAPTURE_SAMPLE, .sample = sample);
	uint64_t count = 1 + (uint64_t)sample.repeats;
	uint64_t truncated = stack.root == CAPTURE_ROOT_TRUNCATED ? count : 0;
	recorder->samples += count;
	recorder->truncated += truncated;
	struct cpu_sample_counts *cpu = recorder_cpu(recorder, sample.cpu);
	cpu->samples += count;
	cpu->truncated += truncated;
}

void recorder_loss(struct recorder *recorder, struct capture_loss loss)
{
	if (!loss.count)
		return;
	if (recorder->backlog.first) // keep it in order with the queued records
		RECORDER_WRITE_NAMED(recorder, CAPTURE_LOSS, .loss = loss);
	else
		CAPTURE_WRITE(recorder->writer, CAPTURE_LOSS, .loss = loss);
	if (loss.kind == CAPTURE_LOSS_OVERFLOW)
		recorder->lost += loss.count;
}

static void drain_backlog(struct recorder *recorder, uint64_t deadline_ns)
{
	while (trace_backlog_drain(&recorder->backlog, RECORDS_AT_ONCE) && now_ns() < deadline_ns)
		continue;
}

struct error *recorder_tick(struct recorder *recorder)
{
	recorder_drain_stacks(recorder);
	uint64_t now = now_ns();
	tasks_release_binaries(&recorder->tasks);
	if (now - recorder->submitted_ns >= SUBMIT_NS) {
		namer_submit(recorder->stacks.namer);
		recorder->submitted_ns = now;
	}
	if (recorder->is_shown_live &&
	    namer_download_wait_ns(recorder->stacks.namer) > recorder->download_wait_ns)
		recorder_skip_downloads(recorder);
	if (recorder->backlog.first)
		drain_backlog(recorder, now + DRAIN_NS);
	if (now - recorder->flushed_ns < recorder->flush_period_ns)
		return NULL;
	recorder->flushed_ns = now;
	TRY(capture_writer_flush(recorder->writer));
	recorder->flushed_samples = recorder->samples;
	return NULL;
}

bool recorder_wait_for_names(struct recorder *recorder, uint64_t timeout_ns)
{
	tasks_name_generated_code(&recorder->tasks);
	bool is_named = namer_wait(recorder->stacks.namer, timeout_ns);
	if (recorder->backlog.first)
		drain_backlog(recorder, UINT64_MAX);
	return is_named;
}

bool recorder_is_downloading(const struct recorder *recorder)
{
	return namer_download_wait_ns(recorder->stacks.namer);
}

void recorder_skip_downloads(struct recorder *recorder)
{
	namer_skip_downloads(recorder->stacks.namer);
}

uint64_t recorder_unwritten_names_size(const struct recorder *recorder)
{
	return (uint64_t)namer_max_unnamed(recorder->stacks.namer) * NAME_BYTES_PER_FRAME;
}

struct error *recorder_finish(struct recorder *recorder, const struct capture_end *end)
{
	recorder_drain_stacks(recorder);
	for (uint64_t wait_ns = recorder->download_wait_ns;
	     !recorder_wait_for_names(recorder, wait_ns); wait_ns = NS_PER_S)
		recorder_skip_downloads(recorder);
	tasks_clear(&recorder->tasks);
	namer_destroy(TAKE(recorder->stacks.namer));
	notes_finish(&recorder->notes);
	CAPTURE_WRITE(recorder->writer, CAPTURE_END, .end = *end);
	return capture_writer_flush(recorder->writer);
}
