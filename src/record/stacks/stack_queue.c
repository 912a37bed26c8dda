#include "record/stacks/stack_queue.h"

#include "base/parallel.h"
#include "base/work_queue.h"
#include "record/stacks/worker_count.h"

// A batch is large enough to pay for waking a worker, and small enough to stay in the CPU's caches.
#define BATCH_JOBS 64
#define BATCH_BYTES KIB(512)
// The recording thread waits once the submitted batches hold this much.
#define MAX_QUEUED_BYTES MIB(32)
// Copying about this much takes as long as unwinding a stack, and as each of its frames.
#define COPY_PER_STACK KIB(4)
#define COPY_PER_FRAME 256
#define ASSUMED_DEPTH 256 // of a process whose stacks are yet to be seen
#define ALIGNMENT _Alignof(max_align_t)

struct job {
	struct stack_receiver receiver;
	struct process_copy *process; // NULL if `stack` is complete
	uint64_t time_ns;
	const struct raw_stack *raw; // NULL once it is unwound
	struct span kernel_frames;
	// Once it is unwound, the id is that of as many outer frames as were in the tree. The other
	// frames are in the batch's vectors.
	struct recorded_stack stack;
	size_t first_id, id_count, first_unknown, unknown_count;
};

struct batch {
	struct job jobs[BATCH_JOBS];
	size_t count, raw_count;
	struct buffer copies; // what the jobs point to, so it grows only while it is empty
	VECTOR(uint32_t) ids;
	VECTOR(struct unwind_frame) unknown;
	size_t submitted_bytes;
};

struct worker {
	struct unwinder unwinder;
	struct frame_cache *frames;
};

struct stack_queue {
	struct stacks *stacks;
	struct tasks *tasks;
	struct work_queue *work;
	// The first is the recording thread, and is borrowed.
	struct worker workers[1 + WORK_QUEUE_MAX_THREADS];
	size_t worker_count;
	bool is_fixed, never_helps;

	struct batch *open; // the one being filled, or NULL
	VECTOR(struct batch *) spare;
	size_t queued_bytes;
	uint64_t added, handled; // jobs

	struct recorder_load load; // since the start of the window, but `cpu_ns` is as of then
	uint64_t window_start_ns;
};

static void unwind_job(struct stack_queue *queue, const struct worker *worker, struct batch *batch,
		       struct job *job, const struct raw_stack *raw)
{
	struct unwind_frame *frames = worker->unwinder.frames;
	struct unwind_result result =
		raw_stack_unwind(raw, &job->process->process, &worker->unwinder);
	job->stack = recorded_stack_of(result);
	job->stack.id = job->stack.root;
	job->first_unknown = batch->unknown.count;
	vector_reserve(&batch->ids, batch->ids.count + result.depth);
	uint32_t *ids = batch->ids.items + batch->ids.count;
	job->unknown_count =
		stacks_find_frames(queue->stacks, worker->frames, frames, result.depth, ids);
	size_t known = stack_tree_find(&queue->stacks->tree, &job->stack.id, ids, result.depth);
	job->first_id = batch->ids.count + known;
	job->id_count = result.depth - known;
	batch->ids.count += job->id_count ? result.depth : 0;
	for (size_t i = result.depth - job->unknown_count; i < result.depth; i++)
		vector_push(&batch->unknown, frames[i]);
}

static void unwind_batch(void *context, void *item, size_t thread)
{
	struct stack_queue *queue = context;
	struct batch *batch = item;
	for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
		if (job->raw)
			unwind_job(queue, &queue->workers[thread], batch, job, TAKE(job->raw));
	}
}

struct stack_queue *stack_queue_create(struct stacks *stacks, struct tasks *tasks,
				       const struct unwinder *unwinder)
{
	struct stack_queue *queue = xmalloc(sizeof(*queue));
	*queue = (struct stack_queue){
		.stacks = stacks,
		.tasks = tasks,
		.work = work_queue_create("unwinder", unwind_batch, queue),
		.workers[0] = { *unwinder, stacks->cache },
		.load.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID),
	};
	return queue;
}

static void batch_destroy(struct batch *batch)
{
	if (!batch)
		return;
	for (size_t i = 0; i < batch->count; i++)
		process_copy_release(batch->jobs[i].process);
	buffer_free(&batch->copies);
	vector_free(&batch->ids);
	vector_free(&batch->unknown);
	free(batch);
}

void stack_queue_destroy(struct stack_queue *queue)
{
	if (!queue)
		return;
	while (work_queue_size(queue->work))
		batch_destroy(work_queue_take(queue->work, true));
	work_queue_destroy(queue->work);
	batch_destroy(queue->open);
	vector_for_each(batch, &queue->spare)
		batch_destroy(*batch);
	vector_free(&queue->spare);
	for (size_t i = 1; i < ARRAY_LEN(queue->workers); i++) {
		unwinder_deinit(&queue->workers[i].unwinder);
		free(queue->workers[i].frames);
	}
	free(queue);
}

static void set_workers(struct stack_queue *queue, size_t count)
{
	count = MIN(count, WORK_QUEUE_MAX_THREADS);
	if (count == queue->worker_count)
		return;
	for (struct worker *worker = &queue->workers[1]; worker <= &queue->workers[count];
	     worker++) {
		if (worker->frames)
			continue;
		unwinder_init(&worker->unwinder, queue->workers[0].unwinder.binaries);
		worker->frames = xcalloc(1, sizeof(*worker->frames));
	}
	queue->worker_count = work_queue_set_threads(queue->work, count);
	capture_writer_compress_in_background(queue->stacks->writer, queue->worker_count > 0);
}

void stack_queue_fix_workers(struct stack_queue *queue, size_t count)
{
	queue->is_fixed = true;
	set_workers(queue, count);
}

void stack_queue_stop_helping(struct stack_queue *queue)
{
	queue->never_helps = true;
	work_queue_spare_owner(queue->work);
}

uint64_t stack_queue_cpu_ns(const struct stack_queue *queue)
{
	uint64_t cpu_ns = 0;
	for (size_t thread = 1; thread <= WORK_QUEUE_MAX_THREADS; thread++)
		cpu_ns += work_queue_cpu_ns(queue->work, thread);
	return cpu_ns;
}

size_t stack_queue_adapt(struct stack_queue *queue, uint64_t time_ns)
{
	if (likely(time_ns < queue->window_start_ns + LOAD_WINDOW_NS) || queue->is_fixed)
		return queue->worker_count;
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + stack_queue_cpu_ns(queue);
	struct recorder_load load = queue->load;
	load.span_ns = time_ns - queue->window_start_ns;
	load.cpu_ns = cpu_ns - MIN(cpu_ns, load.cpu_ns);
	size_t count = worker_count_for(load, queue->worker_count);
	set_workers(queue, count ? MIN(count, usable_cpus() - 1) : 0);
	queue->load = (struct recorder_load){ .cpu_ns = cpu_ns };
	queue->window_start_ns = time_ns;
	return queue->worker_count;
}

static void intern_job(struct stack_queue *queue, const struct batch *batch, struct job *job)
{
	struct process *process = &job->process->process;
	struct found_frames found = { batch->ids.items + job->first_id, job->id_count };
	if (job->unknown_count) {
		found.unknown = batch->unknown.items + job->first_unknown;
		found.unknown_count = job->unknown_count;
	}
	for (size_t i = found.unknown_count; i--;) {
		struct mapping *mapping = (struct mapping *)found.unknown[i].mapping;
		if (!mapping || mapping->stored)
			continue;
		struct mapping *original = tasks_find_original(queue->tasks, process, mapping);
		if (original)
			stacks_store_mapping(queue->stacks, process, original);
		mapping->stored = original != NULL;
		stacks_store_mapping(queue->stacks, process, mapping);
	}
	if (process->jit)
		jit_set_time(process->jit, job->time_ns);
	job->process->usual_depth = (7 * job->process->usual_depth + job->stack.depth + 7) / 8;
	job->stack.id = stacks_add_found(queue->stacks, job->stack.id, process, found);
	job->stack.id = stacks_add_kernel(queue->stacks, job->stack.id, job->kernel_frames);
	job->stack.depth += job->kernel_frames.size / sizeof(uint64_t);
	process_copy_release(TAKE(job->process));
}

static void deliver(struct stack_queue *queue, const struct stack_receiver *receiver,
		    struct recorded_stack stack)
{
	queue->load.samples++;
	queue->load.frames += stack.depth;
	receiver->handle(receiver->context, receiver->item.data, stack);
}

static size_t batch_bytes(const struct batch *batch)
{
	return batch->copies.size + batch->ids.count * sizeof(*batch->ids.items) +
	       batch->unknown.count * sizeof(*batch->unknown.items);
}

static void finish_batch(struct stack_queue *queue, struct batch *batch)
{
	for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
		if (job->process)
			intern_job(queue, batch, job);
		deliver(queue, &job->receiver, job->stack);
	}
	queue->handled += batch->count;
	queue->queued_bytes -= batch->submitted_bytes;
	bool is_kept = batch_bytes(batch) <= 2 * BATCH_BYTES &&
		       queue->spare.count < MAX_QUEUED_BYTES / BATCH_BYTES;
	batch->count = batch->raw_count = 0;
	batch->copies.size = batch->ids.count = batch->unknown.count = 0;
	if (is_kept)
		vector_push(&queue->spare, batch);
	else
		batch_destroy(batch);
}

static bool is_full(const struct stack_queue *queue)
{
	return work_queue_size(queue->work) == WORK_QUEUE_MAX_ITEMS ||
	       queue->queued_bytes > MAX_QUEUED_BYTES;
}

static void submit(struct stack_queue *queue, bool wakes)
{
	struct batch *batch = TAKE(queue->open);
	queue->queued_bytes += batch->submitted_bytes = batch_bytes(batch);
	if (!batch->raw_count && !work_queue_size(queue->work))
		return finish_batch(queue, batch);
	work_queue_submit(queue->work, batch, wakes);
	while ((batch = work_queue_take(queue->work, is_full(queue))))
		finish_batch(queue, batch);
}

static size_t aligned(size_t size)
{
	return (size + ALIGNMENT - 1) & -ALIGNMENT;
}

static void *copy_bytes(struct batch *batch, const void *bytes, size_t size)
{
	char *copy = batch->copies.data + batch->copies.size;
	if (size)
		memcpy(copy, bytes, size);
	batch->copies.size += aligned(size);
	return copy;
}

static struct span copy_span(struct batch *batch, struct span span)
{
	return (struct span){ copy_bytes(batch, span.data, span.size), span.size };
}

// What copy_raw_stack() takes.
static size_t raw_stack_size(const struct raw_stack *raw)
{
	size_t size = aligned(sizeof(*raw)) + aligned(sizeof(*raw->registers)) +
		      aligned(raw->copy.bytes.size) +
		      aligned(raw->segment_count * sizeof(*raw->segments));
	for (size_t i = 0; i < raw->segment_count; i++)
		size += aligned(raw->segments[i].bytes.size);
	return size;
}

// Only what unwinding reads.
static const struct raw_stack *copy_raw_stack(struct batch *batch, const struct raw_stack *raw)
{
	struct raw_stack *copy = copy_bytes(batch, raw, sizeof(*raw));
	copy->registers = copy_bytes(batch, raw->registers, sizeof(*raw->registers));
	copy->copy.bytes = copy_span(batch, raw->copy.bytes);
	copy->kernel_frames = copy->user_frames = (struct span){ 0 };
	struct memory_segment *segments =
		copy_bytes(batch, raw->segments, raw->segment_count * sizeof(*raw->segments));
	for (size_t i = 0; i < raw->segment_count; i++)
		segments[i].bytes = copy_span(batch, segments[i].bytes);
	copy->segments = segments;
	return copy;
}

// Adds a job to the open batch, which then has room for `size` more bytes of copies.
static struct job *add_job(struct stack_queue *queue, const struct stack_receiver *receiver,
			   size_t size)
{
	size += aligned(receiver->item.size);
	if (queue->open &&
	    (queue->open->count == BATCH_JOBS || batch_bytes(queue->open) + size > BATCH_BYTES))
		submit(queue, true);
	if (!queue->open) {
		queue->open = queue->spare.count ? queue->spare.items[--queue->spare.count] :
						   xcalloc(1, sizeof(*queue->open));
		buffer_reserve(&queue->open->copies, MAX(size, BATCH_BYTES));
	}
	struct job *job = &queue->open->jobs[queue->open->count++];
	*job = (struct job){ *receiver };
	job->receiver.item = copy_span(queue->open, receiver->item);
	queue->added++;
	return job;
}

// A stack is better unwound at once if it has few frames for its size, or if the workers are
// behind.
static bool is_worth_copying(const struct stack_queue *queue, const struct process_copy *process,
			     size_t size)
{
	return size <= COPY_PER_STACK + COPY_PER_FRAME * (process->usual_depth ?: ASSUMED_DEPTH) &&
	       (work_queue_backlog(queue->work) <= 2 * queue->worker_count || queue->never_helps);
}

void stack_queue_add(struct stack_queue *queue, struct process *process, uint64_t time_ns,
		     const struct raw_stack *raw, const struct stack_receiver *receiver)
{
	struct process_copy *copy = process_copy_acquire(process);
	size_t size = raw_stack_size(raw);
	bool is_copied = is_worth_copying(queue, copy, size);
	struct job *job =
		add_job(queue, receiver, aligned(raw->kernel_frames.size) + (is_copied ? size : 0));
	struct batch *batch = queue->open;
	job->process = copy;
	job->time_ns = time_ns;
	job->kernel_frames = copy_span(batch, raw->kernel_frames);
	process->last_queued = queue->added;
	batch->raw_count += is_copied;
	if (is_copied)
		job->raw = copy_raw_stack(batch, raw);
	else
		unwind_job(queue, &queue->workers[0], batch, job, raw);
}

void stack_queue_add_recorded(struct stack_queue *queue, struct recorded_stack stack,
			      const struct stack_receiver *receiver)
{
	if (likely(queue->handled == queue->added))
		deliver(queue, receiver, stack);
	else
		add_job(queue, receiver, 0)->stack = stack;
}

static void drain_until(struct stack_queue *queue, uint64_t job)
{
	if (queue->open && job > queue->added - queue->open->count)
		submit(queue, false);
	while (queue->handled < job)
		finish_batch(queue, work_queue_take(queue->work, true));
}

void stack_queue_drain(struct stack_queue *queue)
{
	drain_until(queue, queue->added);
}

void stack_queue_drain_process(struct stack_queue *queue, const struct process *process)
{
	drain_until(queue, process->last_queued);
}
