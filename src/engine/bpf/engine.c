#include "engine/bpf/engine.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "bpf/drainer.h"
#include "bpf/runtime_requests.h"
#include "bpf/targets.h"
#include "engine/bpf/dispatch.h"
#include "engine/bpf/protocol.h"
#include "syscall/decode.h"
#include "syscall/selection.h"

#define WAIT_MS 20
#define MAX_PUMP_NS (10 * NS_PER_MS) // the longest that pump() handles records before it returns
// After a stack whose runtime reads its heap, records are urgent for this long.
#define URGENT_PERIOD_NS (5 * NS_PER_S)
#define RECORDS_AT_ONCE 64
#define LIBC_HEAP MIB(8) // about what libdw and libbpf allocate at start-up

// Embedded by the build.
extern const unsigned char trace_programs_with_cast[], trace_programs_without_cast[];
extern const unsigned long trace_programs_with_cast_size, trace_programs_without_cast_size;

struct bpf_engine {
	struct engine engine;
	struct target_list targets;
	struct programs programs;
	struct drainer *drainer;
	struct ring_dispatcher dispatcher;
	bool has_ids; // the scope is a list of processes or threads, and ends when they do
};

static void update_urgency(struct bpf_engine *bpf)
{
	struct recorder *recorder = bpf->dispatcher.setup.recorder;
	if (recorder->max_lag_ns != UINT64_MAX)
		bpf->drainer->urgent_until_ns = now_ns() + URGENT_PERIOD_NS;
	recorder->max_lag_ns = UINT64_MAX;
}

// Returns false once the queue is empty.
static bool dispatch_some(struct bpf_engine *bpf)
{
	struct queue *queue = &bpf->drainer->queue;
	uint64_t position = queue->popped, end = queue->published;
	struct span record;
	for (int i = 0; i < RECORDS_AT_ONCE && (record = queue_read(queue, &position, end)).size;
	     i++) {
		dispatch_record(&bpf->dispatcher, record);
		update_urgency(bpf);
	}
	queue->popped = position;
	return position != end;
}

// The next record would report a loss, but it may not come for a long time.
static void report_last_losses(struct bpf_engine *bpf)
{
	const volatile struct program_control *control = bpf->programs.control;
	uint32_t lost_events = control->lost_events, lost_updates = control->lost_updates;
	if (!shared_ring_used(&bpf->drainer->ring) && !queue_used(&bpf->drainer->queue))
		dispatch_losses(&bpf->dispatcher,
				now_ns() - bpf->dispatcher.setup.recorder->start_ns, lost_events,
				lost_updates);
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct bpf_engine *bpf = (struct bpf_engine *)engine;
	struct pollfd fds[] = { { wake_fd, POLLIN }, { bpf->drainer->ready_fd, POLLIN } };
	poll(fds, ARRAY_LEN(fds), queue_used(&bpf->drainer->queue) ? 0 : WAIT_MS);
	if (fds[1].revents)
		eventfd_read(fds[1].fd, &(eventfd_t){ 0 });
	for (uint64_t start_ns = now_ns(); dispatch_some(bpf) && now_ns() - start_ns < MAX_PUMP_NS;)
		continue;
	report_last_losses(bpf);
	// The count is read again, since a target may have started a task just before it ended.
	engine->ended = bpf->has_ids && !bpf->programs.control->live_threads &&
			targets_have_ended(&bpf->targets) && !bpf->programs.control->live_threads;
	return fds[0].revents;
}

static void stop(struct engine *engine, struct capture_end *end UNUSED)
{
	struct bpf_engine *bpf = (struct bpf_engine *)engine;
	struct notes *notes = &bpf->dispatcher.setup.recorder->notes;
	programs_detach(&bpf->programs);
	drainer_stop(bpf->drainer);
	while (dispatch_some(bpf) || drainer_move(bpf->drainer))
		continue;
	struct program_control control = *bpf->programs.control;
	dispatch_losses(&bpf->dispatcher, now_ns() - bpf->dispatcher.setup.recorder->start_ns,
			control.lost_events, control.lost_updates);
	if (control.skipped_reader)
		notes_add(notes, "the processes that show this trace were left out of it; "
				 "write it to a file with -o to see them too");
	uint64_t skipped = programs_skipped_runs(&bpf->programs);
	if (skipped)
		notes_add(notes,
			  "the kernel skipped %" PRIu64 " events, of any process, while it handled "
			  "others, so the trace may be incomplete; --engine ptrace misses none",
			  skipped);
}

static void destroy(struct engine *engine)
{
	struct bpf_engine *bpf = (struct bpf_engine *)engine;
	programs_detach(&bpf->programs);
	drainer_destroy(bpf->drainer);
	if (bpf->dispatcher.setup.recorder)
		runtime_requests_stop(&bpf->programs, &bpf->dispatcher.setup.recorder->tasks);
	programs_deinit(&bpf->programs);
	ring_decoder_deinit(&bpf->dispatcher.decoder);
	vector_free(&bpf->targets);
	free(bpf);
}

static const struct engine_ops ops = { pump, stop, destroy };

// A launched command waits for room, so half as much is enough for it.
static size_t scaled(const struct trace_setup *setup, size_t without_stacks)
{
	return without_stacks * (!setup->stacks ? 1 : setup->scope->kind == SCOPE_COMMAND ? 2 : 4);
}

// The ring has to hold what arrives while the drainer wakes up, and more CPUs fill it faster.
static size_t ring_size(const struct trace_setup *setup)
{
	size_t size = scaled(setup, MIB(4));
	for (int cpus = get_nprocs(); cpus > 8 && size < MIB(64); cpus /= 4)
		size *= 2;
	return size;
}

// Unless the target can be paused, the queue has to hold what arrives while a file's DWARF loads.
static size_t queue_size(const struct trace_setup *setup)
{
	return scaled(setup, MIB(16));
}

static struct program_settings settings_for(const struct trace_setup *setup)
{
	struct program_settings settings = {
		.cookie = now_ns() | UINT64_C(1) << 63,
		.ring_size = ring_size(setup),
		.page_size = getpagesize(),
		.max_stack_bytes = MIB(2),
		.stacks = setup->stacks,
		.kernel_stacks = setup->kernel_stacks,
	};
	// A random cookie keeps other processes from faking the handshake.
	(void)!getrandom(&settings.cookie, sizeof(settings.cookie) - 1, GRND_INSECURE);
	return settings;
}

// Makes the system call by which the programs recognise sonde. Their answer proves that events
// arrive, and shows whether a time namespace has shifted sonde's clock.
static struct error *handshake(struct bpf_engine *bpf, const struct program_settings *settings)
{
	uint64_t before_ns = now_ns();
	syscall(SYS_getpid, settings->cookie);
	uint64_t after_ns = now_ns(), position = 0;
	const struct shared_ring *ring = &bpf->drainer->ring;
	struct reader r = reader_at(shared_ring_read(ring, &position, *ring->produced), 0);
	struct ring_event answer;
	reader_copy(&r, &answer, sizeof(answer));
	if (r.overrun || answer.kind != EVENT_HANDSHAKE || answer.ids.pid != getpid())
		return error_create(ENODATA, "use --engine ptrace",
				    "the BPF programs were attached, but saw no system call");
	if (answer.time_ns + NS_PER_MS < before_ns || answer.time_ns > after_ns + NS_PER_MS)
		bpf->dispatcher.start_ns += answer.time_ns - before_ns;
	return NULL;
}

static enum call_effect effect_of(uint32_t abi, uint32_t number)
{
	static const struct {
		const char *name;
		enum call_effect effect;
	} effects[] = {
		{ "mmap", EFFECT_MAPS },
		{ "mprotect", EFFECT_PROTECTS },
		{ "pkey_mprotect", EFFECT_PROTECTS },
		{ "rename", EFFECT_MOVES },
		{ "renameat", EFFECT_MOVES },
		{ "renameat2", EFFECT_MOVES },
		{ "mount", EFFECT_MOVES },
		{ "move_mount", EFFECT_MOVES },
		{ "umount2", EFFECT_MOVES },
		{ "pivot_root", EFFECT_MOVES },
	};
	const char *name = abi == arch_native()->syscall_abi ? syscall_name(abi, number) : NULL;
	array_for_each(row, effects) {
		if (name && string_equal(name, row->name))
			return row->effect;
	}
	return EFFECT_NONE;
}

// Fills the map that says which system calls the programs report, and what they copy for each. Call
// it between loading the programs and attaching them.
static struct error *plans_store(const struct programs *programs,
				 const struct syscall_selection *selection)
{
	const uint32_t abis[] = { arch_native()->syscall_abi, arch_native()->syscall_abi_32 };
	size_t count = ARRAY_LEN(abis) * PLANS_PER_ABI;
	void *memory = NULL;
	TRY(programs_mmap(programs, "plans", count * sizeof(struct call_plan), &memory));
	struct call_plan *plans = memory;
	for (size_t i = 0; i < count; i++) {
		uint32_t abi = abis[i / PLANS_PER_ABI], number = i % PLANS_PER_ABI;
		plans[i] = (struct call_plan){ *syscall_selection_plan(selection, abi, number),
					       effect_of(abi, number) };
	}
	munmap(plans, count * sizeof(*plans));
	return NULL;
}

static struct error *allow_tail_calls(const struct programs *programs, bool stacks)
{
	const char *names[CALL_PROGRAMS] = {
		[PROGRAM_FOR_ENTRY] = stacks ? "on_entry_if_stacks" : "on_entry_unless_stacks",
		[PROGRAM_FOR_EXIT] = stacks ? "on_return_if_stacks" : "on_return_unless_stacks",
	};
	for (uint32_t key = 0; key < CALL_PROGRAMS; key++)
		TRY(programs_store(programs, "call_programs", key,
				   programs_fd(programs, names[key])));
	return NULL;
}

static struct error *install_programs(struct bpf_engine *bpf,
				      const struct program_settings *settings,
				      const struct syscall_selection *selection)
{
	const struct program_objects objects = {
		{ trace_programs_with_cast, trace_programs_with_cast_size },
		{ trace_programs_without_cast, trace_programs_without_cast_size },
	};
	TRY(programs_open(&bpf->programs, objects, settings, bpf->targets.count));
	TRY(programs_load(&bpf->programs));
	TRY(allow_tail_calls(&bpf->programs, settings->stacks));
	TRY(plans_store(&bpf->programs, selection));
	TRY(targets_store(&bpf->targets, &bpf->programs));
	return programs_attach(&bpf->programs);
}

struct bpf_engine_startup {
	struct bpf_engine *bpf;
	const struct program_settings *settings;
	struct error *err;
};

static void run_startup_job(void *context, size_t job)
{
	struct bpf_engine_startup *startup = context;
	const struct trace_setup *setup = &startup->bpf->dispatcher.setup;
	// The main thread, whose heap is in huge pages, nearly always gets the first job.
	if (job == 0 && setup->stacks)
		recorder_preload_libc(setup->recorder);
	else
		startup->err = install_programs(startup->bpf, startup->settings, setup->selection);
}

// Nearly every stack needs libc's DWARF, so it is read while the programs load.
// Reading it later would take a CPU from the target.
static struct error *start_up(struct bpf_engine *bpf, const struct program_settings *settings)
{
	struct bpf_engine_startup startup = { bpf, settings };
	if (settings->stacks)
		alloc_heap_in_huge_pages(LIBC_HEAP);
	parallel_for(settings->stacks ? 2 : 1, run_startup_job, &startup);
	return startup.err;
}

// Has the recorder read the targets from /proc now, while they are sure to exist.
static void record_targets(const struct target_list *targets, struct tasks *tasks)
{
	vector_for_each(target, targets) {
		if (!(target->key & TARGET_PROCESS))
			continue;
		pid_t pid = (pid_t)(target->key & ~TARGET_PROCESS);
		AUTO(id_list_free) struct id_list threads = proc_threads(pid);
		vector_for_each(tid, &threads) {
			if (!proc_thread_has_ended(*tid))
				tasks_thread(tasks, (struct task_time){ .pid = pid, .tid = *tid });
		}
	}
}

struct error *bpf_engine_create(const struct trace_setup *setup, struct engine **ret)
{
	TRY(programs_check_privilege());
	const struct scope *scope = setup->scope;
	struct bpf_engine *bpf = xcalloc(1, sizeof(*bpf));
	AUTO(engine_cleanup) struct engine *engine = &bpf->engine;
	engine->ops = &ops;
	bpf->dispatcher.setup = *setup;
	bpf->dispatcher.start_ns = setup->recorder->start_ns;
	bpf->has_ids = scope->kind == SCOPE_PROCESSES || scope->kind == SCOPE_THREADS;

	struct program_settings settings = settings_for(setup);
	bpf->targets.skips_readers = true;
	TRY(targets_choose(scope, &settings, &bpf->targets));
	TRY(start_up(bpf, &settings));
	runtime_requests_start(&bpf->programs, &setup->recorder->tasks);
	TRY(drainer_create(&bpf->programs, settings.ring_size, queue_size(setup),
			   scope->kind == SCOPE_COMMAND ? scope->launch : NULL, &bpf->drainer));
	TRY(handshake(bpf, &settings));
	TRY(drainer_start(bpf->drainer));
	TRY(targets_add_new_descendants(scope, &bpf->programs, &bpf->targets,
					bpf->dispatcher.start_ns - setup->recorder->start_ns));
	if (bpf->has_ids)
		record_targets(&bpf->targets, &setup->recorder->tasks);
	*ret = TAKE(engine);
	return NULL;
}

struct error *bpf_engine_try(void)
{
	TRY(programs_check_privilege());
	AUTO_BUFFER struct buffer notes = { 0 };
	AUTO(syscall_selection_cleanup) struct syscall_selection *selection = NULL;
	TRY(syscall_selection_create(NULL, 0, 0, &notes, &selection));
	struct bpf_engine *bpf = xcalloc(1, sizeof(*bpf));
	AUTO(engine_cleanup) struct engine *engine = &bpf->engine;
	engine->ops = &ops;
	struct program_settings settings = settings_for(&(struct trace_setup){ 0 });
	TRY(install_programs(bpf, &settings, selection));
	TRY(drainer_create(&bpf->programs, settings.ring_size, settings.ring_size, NULL,
			   &bpf->drainer));
	return handshake(bpf, &settings);
}
