#include "engine/perf/sampler.h"

#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "engine/perf/closeups.h"
#include "engine/perf/probe.h"
#include "engine/perf/streams.h"
#include "target/memory.h"

// The most that fits in a record.
#define STACK_COPY 65528

// Only a filling buffer wakes us, so we look often: a file has to be opened before the target
// deletes it. The pause doubles for as long as no task or mapping is new.
#define SHORTEST_PAUSE_NS NS_PER_MS
#define LONGEST_PAUSE_NS (8 * NS_PER_MS)

struct sampler {
	struct engine engine;
	const struct launch *launch;
	struct recorder *recorder;
	struct streams streams;
	struct closeups *closeups;
	uint32_t event; // in the capture
	uint64_t pause_ns;
	uint64_t weight; // of all samples
};

static bool is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE;
}

static uint32_t allowed_frequency(struct notes *notes, uint32_t wanted_hz)
{
	long most = file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", wanted_hz);
	if (most >= wanted_hz)
		return wanted_hz;
	notes_add(notes,
		  "sampling at %ld Hz, not %u: kernel.perf_event_max_sample_rate is the limit",
		  most, wanted_hz);
	return most;
}

static struct perf_event_attr sampling_attr(bool hardware, uint32_t frequency_hz)
{
	return (struct perf_event_attr){
		.type = hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.config = hardware ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
		.freq = true,
		.sample_freq = frequency_hz,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = arch_native()->perf_mask,
		.sample_stack_user = STACK_COPY,
		.exclude_callchain_user = true,
		.exclude_hv = true,
		.disabled = true,
		.enable_on_exec = true,
		.inherit = true,
		.task = true,
		.comm = true,
		.comm_exec = true,
		.mmap = true,
		.mmap2 = true,
		.build_id = true,
	};
}

// The kernel's copy ends at the first page that is not resident, such as the middle of a large
// buffer that was never written. Once we have read that page, later copies run through it.
static void mend_stack(struct sampler *sampler, pid_t tid, const struct stack_copy *copy)
{
	uint64_t hole = copy->address + copy->bytes.size;
	target_touch(tid, hole, hole + STACK_COPY);
	target_touch(tid, hole, hole - STACK_COPY);
	sampler->pause_ns = SHORTEST_PAUSE_NS;
}

static void handle_sample(struct sampler *sampler, struct task_event event,
			  const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	const struct arch *arch = arch_native();
	struct registers registers;
	struct raw_stack raw = {
		.is_foreign = sample->register_abi == PERF_SAMPLE_REGS_ABI_32,
		.in_kernel = sample->in_kernel,
		.kernel_frames = perf_sample_kernel_frames(sample),
	};
	if (perf_sample_registers(sample, arch, arch->perf_mask, &registers)) {
		raw.registers = &registers;
		raw.copy = (struct stack_copy){ registers.value[arch->sp], sample->stack };
	}
	// A counter's interrupt can arrive just after the thread has entered the kernel.
	bool may_see_kernel = !sampler->streams.attr.exclude_kernel;
	if (raw.in_kernel && may_see_kernel && !raw.kernel_frames.size)
		raw.kernel_frames = (struct span){ (const void *)&sample->ip, sizeof(sample->ip) };

	struct thread *thread = tasks_thread(&sampler->recorder->tasks, event);
	struct capture_sample stored = {
		.time_ns = event.time_ns,
		.task = tasks_thread_id(&sampler->recorder->tasks, thread),
		.cpu = record->cpu,
		.event = sampler->event,
		.weight = sample->period,
	};
	struct recorded_stack stack =
		recorder_stack(sampler->recorder, thread, event.time_ns, &raw);
	// A fault on the stack's own page leaves no copy at all, and is over before we could look.
	bool is_too_deep = stack.missing && (sample->stack.size || !raw.in_kernel);
	if (!is_too_deep ||
	    !closeups_replace(sampler->closeups, thread, stored, stack, sample->stack.size))
		recorder_sample(sampler->recorder, stored, stack);
	if (stack.missing && stack.missing - raw.copy.address < sample->stack_room)
		mend_stack(sampler, thread->tid, &raw.copy);
	sampler->weight += sample->period;
}

static struct target_mapping mapping_of(const struct perf_mmap *mmap)
{
	return (struct target_mapping){
		.start = mmap->start,
		.size = mmap->size,
		.file_offset = mmap->file_offset,
		.path = mmap->path,
		.executable = true,
		.build_id = mmap->build_id,
		.device = makedev(mmap->major, mmap->minor),
		.inode = mmap->inode,
		.generation = mmap->generation,
	};
}

static void handle_record(void *context, const struct perf_record *record)
{
	struct sampler *sampler = context;
	struct recorder *recorder = sampler->recorder;
	struct tasks *tasks = &recorder->tasks;
	uint64_t time_ns = record->time_ns - MIN(record->time_ns, recorder->start_ns);
	struct task_event event = { time_ns, (pid_t)record->pid, (pid_t)record->tid };

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		handle_sample(sampler, event, record);
		return;
	case PERF_RECORD_MMAP2: {
		struct target_mapping mapping = mapping_of(&record->mmap);
		tasks_map(tasks, event, &mapping);
		break;
	}
	case PERF_RECORD_COMM:
		(record->comm.is_exec ? tasks_exec : tasks_rename)(tasks, event, record->comm.name);
		break;
	case PERF_RECORD_FORK:
		tasks_fork(tasks,
			   (struct task_event){ time_ns, (pid_t)record->parent.pid,
						(pid_t)record->parent.tid },
			   event);
		break;
	case PERF_RECORD_EXIT:
		tasks_exit(tasks, event);
		break;
	case PERF_RECORD_LOST:
		tasks_distrust(tasks);
		__attribute__((fallthrough));
	case PERF_RECORD_LOST_SAMPLES:
		recorder_loss(recorder, (struct capture_loss){ time_ns, CAPTURE_LOSS_OVERFLOW,
							       record->lost });
		break;
	case PERF_RECORD_THROTTLE:
		recorder_loss(recorder, (struct capture_loss){ time_ns, CAPTURE_LOSS_THROTTLE, 1 });
		break;
	default:
		return;
	}
	sampler->pause_ns = SHORTEST_PAUSE_NS;
}

static void drain(void *sampler)
{
	streams_drain(&((struct sampler *)sampler)->streams, handle_record, sampler);
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct sampler *sampler = (struct sampler *)engine;
	bool woken = streams_wait(&sampler->streams, wake_fd, sampler->pause_ns);
	sampler->pause_ns = MIN(2 * sampler->pause_ns, LONGEST_PAUSE_NS);
	drain(sampler);
	uint64_t needed_ns = closeups_pump(sampler->closeups);
	sampler->pause_ns = MIN(sampler->pause_ns, needed_ns);
	return woken;
}

static const char *unseen_cause(const struct sampler *sampler)
{
	if (sampler->recorder->tasks.hidden)
		return "in programs that only root may sample, or in the kernel";
	if (sampler->streams.attr.exclude_kernel)
		return "kernel time, which takes root";
	if (sampler->recorder->lost)
		return "mostly in lost samples";
	if (sampler->recorder->tasks.births)
		return "each thread's last moments";
	return "start, exit and timer delays";
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct sampler *sampler = (struct sampler *)engine;
	const struct launch *launch = sampler->launch;
	struct recorder *recorder = sampler->recorder;
	const struct perf_event_attr *attr = &sampler->streams.attr;
	struct event_totals totals = streams_stop(&sampler->streams);
	drain(sampler);
	closeups_destroy(TAKE(sampler->closeups));
	// The kernel reports a loss along with the next record, so it never reports the last one.
	if (totals.lost > recorder->lost)
		recorder_loss(recorder,
			      (struct capture_loss){ end->duration_ns, CAPTURE_LOSS_OVERFLOW,
						     totals.lost - recorder->lost });

	// The event misses setuid programs, and the exit status misses children that were orphaned.
	end->cpu_ns =
		MAX(totals.running_ns, launch->ended ? launch->user_ns + launch->system_ns : 0);
	if (is_timer(attr))
		end->unseen_ns = end->cpu_ns - MIN(sampler->weight, end->cpu_ns);
	else if (attr->exclude_kernel && launch->ended)
		end->unseen_ns = launch->system_ns;
	end->unseen_cause = unseen_cause(sampler);
}

static void destroy(struct engine *engine)
{
	closeups_destroy(((struct sampler *)engine)->closeups);
	streams_deinit(&((struct sampler *)engine)->streams);
	free(engine);
}

struct error *sampler_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	struct recorder *recorder = setup->recorder;
	const struct scope *scope = setup->scope;
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));
	AUTO(engine_cleanup) struct engine *engine = &sampler->engine;
	engine->ops = &ops;
	sampler->launch = scope->launch;
	sampler->recorder = recorder;
	sampler->pause_ns = SHORTEST_PAUSE_NS;

	AUTO(error_cleanup) struct error *no_cycles = probe_cycles();
	uint32_t frequency_hz = allowed_frequency(&recorder->notes, setup->frequency_hz);
	struct perf_event_attr wanted = sampling_attr(!no_cycles && !setup->wall, frequency_hz);
	TRY(streams_init(&sampler->streams, &wanted, scope->launch->pid));

	const struct perf_event_attr *attr = &sampler->streams.attr;
	if (no_cycles && !setup->wall)
		notes_add(&recorder->notes, "using the cpu-clock timer: %s", no_cycles->cause);
	if (attr->sample_stack_user < STACK_COPY)
		notes_add(
			&recorder->notes,
			"locked memory is short, so stacks over %u KiB take a stop of their thread; raise `ulimit -l`",
			attr->sample_stack_user >> 10);
	struct capture_event event = {
		.name = setup->wall    ? "wall-clock" :
			is_timer(attr) ? "cpu-clock" :
					 "cycles",
		.unit = is_timer(attr) ? "nanoseconds" : "cycles",
		.frequency_hz = frequency_hz,
		.hardware = !is_timer(attr),
		.user_only = attr->exclude_kernel,
	};
	sampler->event = CAPTURE_WRITE(recorder->writer, CAPTURE_EVENT, .event = event);
	sampler->closeups = closeups_create(setup, sampler->event, drain, sampler);
	*ret = TAKE(engine);
	return NULL;
}
