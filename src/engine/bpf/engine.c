#include "engine/bpf/engine.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "engine/bpf/drainer.h"
#include "engine/bpf/feed.h"
#include "engine/bpf/targets.h"

#define WAIT_MS 20
#define TURN_NS (10 * NS_PER_MS) // for passing records on, before the main loop gets its turn
#define RECORDS_AT_ONCE 64
#define LIBC_HEAP MIB(8) // about what libdw and libbpf take at the start

struct bpf_engine {
	struct engine engine;
	struct seed_list seeds;
	struct programs programs;
	struct drainer *drainer;
	struct feed feed;
	bool has_ids; // the scope ends with some tasks that were there before us
};

// Returns false once the queue is empty.
static bool feed_some(struct bpf_engine *bpf)
{
	struct queue *queue = &bpf->drainer->queue;
	uint64_t position = queue->popped, end = queue->published;
	struct span record;
	for (int i = 0; i < RECORDS_AT_ONCE && (record = queue_read(queue, &position, end)).size;
	     i++)
		feed_record(&bpf->feed, record);
	queue->popped = position;
	return position != end;
}

// The next record would tell of a loss, but there may be none for a long time.
static void report_last_losses(struct bpf_engine *bpf)
{
	const volatile struct control *control = bpf->programs.control;
	uint32_t lost_calls = control->lost_calls, lost_changes = control->lost_changes;
	if (!shared_ring_used(&bpf->drainer->ring) && !queue_used(&bpf->drainer->queue))
		feed_losses(&bpf->feed, now_ns() - bpf->feed.setup.recorder->start_ns, lost_calls,
			    lost_changes);
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct bpf_engine *bpf = (struct bpf_engine *)engine;
	struct pollfd fds[] = { { wake_fd, POLLIN }, { bpf->drainer->news_fd, POLLIN } };
	poll(fds, ARRAY_LEN(fds), queue_used(&bpf->drainer->queue) ? 0 : WAIT_MS);
	if (fds[1].revents)
		eventfd_read(fds[1].fd, &(eventfd_t){ 0 });
	for (uint64_t start_ns = now_ns(); feed_some(bpf) && now_ns() - start_ns < TURN_NS;)
		continue;
	report_last_losses(bpf);
	// In this order: a task that lives can start another.
	engine->ended = bpf->has_ids && !bpf->programs.control->living &&
			targets_have_ended(&bpf->seeds) && !bpf->programs.control->living;
	return fds[0].revents;
}

static void stop(struct engine *engine, struct capture_end *end UNUSED)
{
	struct bpf_engine *bpf = (struct bpf_engine *)engine;
	struct notes *notes = &bpf->feed.setup.recorder->notes;
	batch_detach(&bpf->programs.batch);
	drainer_stop(bpf->drainer);
	while (feed_some(bpf) || drainer_move(bpf->drainer))
		continue;
	struct control control = *bpf->programs.control;
	feed_losses(&bpf->feed, now_ns() - bpf->feed.setup.recorder->start_ns, control.lost_calls,
		    control.lost_changes);
	if (control.met_reader)
		notes_add(notes, "the processes that show this trace were left out of it; "
				 "write it to a file with -o to see them too");
	uint64_t skipped = batch_skipped(&bpf->programs.batch);
	if (skipped)
		notes_add(notes,
			  "the kernel withheld %" PRIu64 " events, of any process, while another "
			  "was being handled; --engine ptrace misses none",
			  skipped);
}

static void bpf_engine_destroy(struct bpf_engine *bpf)
{
	if (!bpf)
		return;
	batch_detach(&bpf->programs.batch);
	drainer_destroy(bpf->drainer);
	programs_deinit(&bpf->programs);
	feed_deinit(&bpf->feed);
	vector_free(&bpf->seeds);
	free(bpf);
}
DEFINE_CLEANUP(bpf_engine)

static void destroy(struct engine *engine)
{
	bpf_engine_destroy((struct bpf_engine *)engine);
}

static const struct engine_ops ops = { pump, stop, destroy };

// A launched command waits for room, so it can do with half as much.
static size_t scaled(const struct trace_setup *setup, size_t without_stacks)
{
	return without_stacks * (!setup->stacks ? 1 : setup->scope->kind == SCOPE_COMMAND ? 2 : 4);
}

// It has to last while the drainer wakes up, and more CPUs fill it faster.
static size_t ring_size(const struct trace_setup *setup)
{
	size_t size = scaled(setup, MIB(4));
	for (int cpus = get_nprocs(); cpus > 8 && size < MIB(64); cpus /= 4)
		size *= 2;
	return size;
}

// Unless the target can be paused, it has to last while a file's DWARF is loaded.
static size_t queue_size(const struct trace_setup *setup)
{
	return scaled(setup, MIB(16));
}

static struct settings settings_for(const struct trace_setup *setup)
{
	struct settings settings = {
		.cookie = now_ns() | UINT64_C(1) << 63,
		.ring_size = ring_size(setup),
		.page_size = getpagesize(),
		.stacks = setup->stacks,
		.kernel_stacks = setup->kernel_stacks,
	};
	// Nobody else may pass for us.
	(void)!getrandom(&settings.cookie, sizeof(settings.cookie) - 1, GRND_INSECURE);
	return settings;
}

// The answer proves that events arrive, and shows whether a time namespace has moved our clock.
static struct error *greet(struct bpf_engine *bpf, const struct settings *settings)
{
	uint64_t before_ns = now_ns();
	programs_greet(settings);
	uint64_t after_ns = now_ns(), position = 0;
	const struct shared_ring *ring = &bpf->drainer->ring;
	struct reader r = reader_at(shared_ring_read(ring, &position, *ring->produced), 0);
	struct event answer;
	reader_copy(&r, &answer, sizeof(answer));
	if (r.overrun || answer.kind != EVENT_GREETING || answer.ids.pid != getpid())
		return error_create(ENODATA, "use --engine ptrace",
				    "the BPF programs were attached, but saw no system call");
	if (answer.time_ns + NS_PER_MS < before_ns || answer.time_ns > after_ns + NS_PER_MS)
		bpf->feed.start_ns += answer.time_ns - before_ns;
	return NULL;
}

struct start {
	struct bpf_engine *bpf;
	const struct settings *settings;
	struct error *err;
};

static void start_part(void *context, size_t part)
{
	struct start *start = context;
	struct bpf_engine *bpf = start->bpf;
	// The main thread, whose heap is in huge pages, nearly always gets the first part.
	if (part == 0 && start->settings->stacks)
		recorder_expect_libc(bpf->feed.setup.recorder);
	else
		start->err = programs_init(&bpf->programs, start->settings,
					   bpf->feed.setup.selection, &bpf->seeds);
}

// Nearly every stack needs libc's DWARF. To read it later would take a CPU from the target.
static struct error *load(struct bpf_engine *bpf, const struct settings *settings)
{
	struct start start = { bpf, settings };
	if (settings->stacks)
		alloc_heap_in_huge_pages(LIBC_HEAP);
	parallel_for(settings->stacks ? 2 : 1, start_part, &start);
	return start.err;
}

struct error *bpf_engine_create(const struct trace_setup *setup, struct engine **ret)
{
	TRY(programs_check_privilege());
	const struct scope *scope = setup->scope;
	AUTO(bpf_engine_cleanup) struct bpf_engine *bpf = xcalloc(1, sizeof(*bpf));
	bpf->engine.ops = &ops;
	bpf->feed.setup = *setup;
	bpf->feed.start_ns = setup->recorder->start_ns;
	bpf->has_ids = scope->kind == SCOPE_PROCESSES || scope->kind == SCOPE_THREADS;

	struct settings settings = settings_for(setup);
	TRY(targets_choose(scope, &settings, &bpf->seeds));
	TRY(load(bpf, &settings));
	TRY(drainer_create(&bpf->programs, settings.ring_size, queue_size(setup),
			   scope->kind == SCOPE_COMMAND ? scope->launch : NULL, &bpf->drainer));
	TRY(greet(bpf, &settings));
	TRY(drainer_start(bpf->drainer));
	TRY(targets_add_latecomers(scope, &bpf->programs, &bpf->seeds,
				   bpf->feed.start_ns - setup->recorder->start_ns));
	if (bpf->has_ids)
		targets_read(&bpf->seeds, &setup->recorder->tasks);
	*ret = &TAKE(bpf)->engine;
	return NULL;
}

struct error *bpf_engine_try(void)
{
	TRY(programs_check_privilege());
	AUTO_BUFFER struct buffer notes = { 0 };
	AUTO(syscall_selection_cleanup) struct syscall_selection *selection = NULL;
	TRY(syscall_selection_create(NULL, 0, 0, &notes, &selection));
	AUTO(bpf_engine_cleanup) struct bpf_engine *bpf = xcalloc(1, sizeof(*bpf));
	struct settings settings = settings_for(&(struct trace_setup){ 0 });
	TRY(programs_init(&bpf->programs, &settings, selection, &bpf->seeds));
	TRY(drainer_create(&bpf->programs, settings.ring_size, settings.ring_size, NULL,
			   &bpf->drainer));
	return greet(bpf, &settings);
}
