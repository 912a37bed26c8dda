#include "engine/perf/sources.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/map.h"
#include "engine/perf/build_id_leak.h"
#include "engine/perf/refusal.h"
#include "target/family.h"

// Each round finds only those threads whose creators were new in the round before.
#define MOST_ROUNDS 16
#define RETRY_PATIENCE_NS (500 * NS_PER_MS)
#define END_CHECK_NS (20 * NS_PER_MS)
#define ALL_CPUS (-1)

bool scope_has_cpu(const struct scope *scope, int cpu)
{
	vector_for_each(listed, &scope->cpus) {
		if (*listed == cpu)
			return true;
	}
	return !scope->cpus.count;
}

struct id_list scope_known_tasks(const struct scope *scope, const struct tasks *tasks)
{
	struct id_list ids = { 0 };
	if (scope_follows_only_threads(scope)) {
		map_for_each(slot, &tasks->threads)
			vector_push(&ids, map_value(&tasks->threads, slot)->tid);
	} else {
		map_for_each(slot, &tasks->processes)
			vector_push(&ids, map_value(&tasks->processes, slot)->pid);
	}
	return ids;
}

struct channel *sources_add(struct sources *sources, uint32_t event, const struct event_spec *spec)
{
	static const struct event_code anywhere = { 0 };
	const struct scope *scope = sources->scope;
	size_t first = sources->channels.count;
	for (size_t i = 0; i < (spec ? spec->codes.count : 1); i++) {
		const struct event_code *code = spec ? &spec->codes.items[i] : &anywhere;
		struct perf_event_attr attr = spec ? event_spec_attr(spec, code) : event_dummy();
		attr.read_format = EVENT_READ_FORMAT;
		attr.disabled = true;
		attr.enable_on_exec = scope->kind == SCOPE_COMMAND;
		attr.inherit = scope_follows_tasks(scope) && !scope->no_inherit;
		vector_push(&sources->channels, (struct channel){ event, spec, code, attr });
	}
	return &sources->channels.items[first];
}

void sources_add_tracker(struct sources *sources)
{
	struct perf_event_attr *attr = &sources_add(sources, TRACKER, NULL)->attr;
	attr->task = attr->comm = attr->comm_exec = true;
	attr->mmap = attr->mmap2 = true;
	attr->build_id = build_ids_are_private();
}

void sources_drop(struct source *source)
{
	fd_cleanup(&source->fd);
	source->fd = -1;
}

static void close_from(struct sources *sources, size_t first)
{
	while (sources->all.count > first)
		sources_drop(&sources->all.items[--sources->all.count]);
}

void sources_deinit(struct sources *sources)
{
	close_from(sources, 0);
	vector_free(&sources->all);
	vector_free(&sources->channels);
	id_list_free(&sources->targets);
	hotplug_deinit(&sources->hotplug);
}

// Whatever CPUs are asked for, a task can map its code on any.
static bool belongs_on(const struct sources *sources, const struct channel *channel, int cpu)
{
	return cpu < 0 || channel->event == TRACKER ||
	       (scope_has_cpu(sources->scope, cpu) && event_code_runs_on(channel->code, cpu));
}

// -1 stands for an event that follows its task to any CPU.
static struct cpu_list cpus_to_open(const struct sources *sources, int only_cpu)
{
	struct cpu_list cpus = { 0 };
	if (only_cpu != ALL_CPUS || (!sources->per_cpu && scope_follows_tasks(sources->scope))) {
		vector_push(&cpus, only_cpu);
		return cpus;
	}
	for (int cpu = 0; cpu < cpus_possible(); cpu++) {
		if (hotplug_covers(&sources->hotplug, cpu))
			vector_push(&cpus, cpu);
	}
	return cpus;
}

// `target` is a thread, a cgroup's descriptor, or -1 for the machine. The tracker comes first, so
// that a child which inherits only some of a thread's sources is never sampled but untracked.
static struct error *open_on(struct sources *sources, int target, size_t targets, int only_cpu)
{
	const struct scope *scope = sources->scope;
	unsigned long flags = scope->kind == SCOPE_CGROUP ? PERF_FLAG_PID_CGROUP : 0;
	AUTO(cpu_list_free) struct cpu_list cpus = cpus_to_open(sources, only_cpu);
	pid_t tid = scope_follows_tasks(scope) ? target : 0;
	uint32_t row = sources->all.count;
	for (uint32_t index = 0; index < sources->channels.count; index++) {
		struct channel *channel = &sources->channels.items[index];
		vector_for_each(cpu, &cpus) {
			if (!belongs_on(sources, channel, *cpu))
				continue;
			// One target's refusal must not change how the others' records are read.
			struct perf_event_attr attr = channel->attr;
			int fd = event_open_flags(&attr, target, *cpu, flags);
			if (fd == -ENODEV && *cpu >= 0) // offline
				continue;
			if (fd == -EMFILE || fd == -ENFILE)
				return refusal_of_descriptors(
					targets, targets * sources->channels.count * cpus.count);
			if (fd < 0)
				return refusal_of_scope(-fd, scope, target, channel->spec);
			channel->attr = attr;
			vector_push(&sources->all, (struct source){ fd, index, tid, *cpu, row });
		}
	}
	return NULL;
}

// Adds the threads of `pids` that are not in `seen` to it, and returns them.
static struct id_list new_threads(const struct id_list *pids, struct id_map *seen)
{
	struct id_list found = { 0 };
	vector_for_each(pid, pids) {
		AUTO(id_list_free) struct id_list tids = proc_threads(*pid);
		vector_for_each(tid, &tids) {
			if (!(*id_map_put(seen, *tid))++)
				vector_push(&found, *tid);
		}
	}
	return found;
}

// A thread inherits at the start of clone(), but shows in /proc only at its end.
static void wait_for_clones(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS / 4 }, NULL);
}

static struct error *open_on_threads(struct sources *sources, const struct id_list *tids)
{
	vector_for_each(tid, tids) {
		AUTO(error_cleanup)
		struct error *err = open_on(sources, *tid, tids->count, ALL_CPUS);
		err = scope_excuse(sources->scope, *tid, err);
		// It may have passed its first sources on before it ended, so they stay.
		if (err && (err->code != ESRCH || sources->scope->kind == SCOPE_THREADS))
			return TAKE(err);
	}
	return NULL;
}

static struct error *attach(struct sources *sources, bool may_overlap)
{
	AUTO(id_map_free) struct id_map seen = { 0 };
	sources->latecomers = 0;
	for (int round = 0; round < MOST_ROUNDS; round++) {
		AUTO(id_list_free) struct id_list pids = scope_find_processes(sources->scope);
		AUTO(id_list_free) struct id_list tids = new_threads(&pids, &seen);
		sources->latecomers += round ? tids.count : 0;
		if (!tids.count || (round && !may_overlap))
			break;
		TRY(open_on_threads(sources, &tids));
		if (sources->scope->no_inherit)
			break;
		wait_for_clones();
	}
	return NULL;
}

// Closing a source takes it away from all the threads that inherited it.
static struct error *attach_to_processes(struct sources *sources, bool may_overlap)
{
	for (uint64_t deadline_ns = now_ns() + RETRY_PATIENCE_NS;; close_from(sources, 0)) {
		TRY(attach(sources, may_overlap));
		if (may_overlap || !sources->latecomers || now_ns() > deadline_ns)
			return NULL;
	}
}

static bool has_ended(const struct scope *scope, pid_t id)
{
	return scope->kind == SCOPE_THREADS ? proc_thread_has_ended(id) : proc_has_ended(id);
}

static struct error *find_targets(struct sources *sources)
{
	const struct scope *scope = sources->scope;
	vector_for_each(id, &scope->ids) {
		struct proc_status status;
		if (!proc_read_status(*id, &status) || has_ended(scope, *id))
			return refusal_of_scope(ESRCH, scope, *id, NULL);
		if (status.pid == getpid())
			return error_create(EINVAL, "name another process",
					    "process %d is sonde itself", *id);
		vector_push(&sources->targets, scope->kind == SCOPE_THREADS ? *id : status.pid);
	}
	return NULL;
}

static struct error *open_on_cpus(struct sources *sources, int only_cpu)
{
	const char *path = sources->scope->cgroup;
	if (sources->scope->kind == SCOPE_MACHINE)
		return open_on(sources, -1, 1, only_cpu);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_create(EINVAL, NULL, "cannot open %s: %s", path, strerror(errno));
	return open_on(sources, fd, 1, only_cpu);
}

static struct error *open_on_scope(struct sources *sources, bool may_overlap)
{
	switch (sources->scope->kind) {
	case SCOPE_COMMAND:
		return open_on(sources, sources->scope->launch->pid, 1, ALL_CPUS);
	case SCOPE_PROCESSES:
		return attach_to_processes(sources, may_overlap);
	case SCOPE_THREADS:
		return open_on_threads(sources, &sources->targets);
	default:
		return open_on_cpus(sources, ALL_CPUS);
	}
}

// A thread that refuses does not keep the others from being measured.
static void add_cpu_to_threads(struct sources *sources, int cpu, const struct id_list *tids,
			       struct error **first_error)
{
	vector_for_each(tid, tids) {
		AUTO(error_cleanup) struct error *err = open_on(sources, *tid, tids->count, cpu);
		if (err && err->code != ESRCH && !*first_error)
			*first_error = TAKE(err);
	}
}

// What started on the new CPU is not among the known, so only /proc can tell of it.
static struct id_list find_live_processes(const struct scope *scope, const struct tasks *tasks)
{
	struct id_list pids = scope_known_tasks(scope, tasks);
	if (scope->kind == SCOPE_COMMAND && !scope->launch->ended)
		vector_push(&pids, scope->launch->pid);
	if (scope->kind == SCOPE_COMMAND || scope->with_descendants)
		family_add_descendants(&pids);
	return pids;
}

static struct error *add_cpu_to_tasks(struct sources *sources, int cpu, const struct tasks *tasks)
{
	struct error *err = NULL;
	if (scope_follows_only_threads(sources->scope)) {
		AUTO(id_list_free) struct id_list tids = scope_known_tasks(sources->scope, tasks);
		add_cpu_to_threads(sources, cpu, &tids, &err);
		return err;
	}
	AUTO(id_map_free) struct id_map seen = { 0 };
	for (int round = 0; round < MOST_ROUNDS; round++) {
		AUTO(id_list_free) struct id_list pids = find_live_processes(sources->scope, tasks);
		AUTO(id_list_free) struct id_list tids = new_threads(&pids, &seen);
		if (!tids.count)
			break;
		sources->latecomers += round ? tids.count : 0;
		add_cpu_to_threads(sources, cpu, &tids, &err);
		wait_for_clones();
	}
	return err;
}

struct error *sources_add_cpu(struct sources *sources, int cpu, const struct tasks *tasks)
{
	if (scope_follows_tasks(sources->scope))
		return add_cpu_to_tasks(sources, cpu, tasks);
	vector_for_each(source, &sources->all) {
		if (source->cpu == cpu && source->fd >= 0) {
			source->last = event_read(source->fd);
			sources_drop(source);
		}
	}
	return open_on_cpus(sources, cpu);
}

static bool has_sources(const struct sources *sources, uint32_t event)
{
	vector_for_each(source, &sources->all) {
		if (channel_of(sources, source)->event == event)
			return true;
	}
	return false;
}

struct error *sources_open(struct sources *sources, bool may_overlap)
{
	vector_for_each(channel, &sources->channels) {
		struct error *err = refusal_of_uncore(channel->code, sources->scope);
		if (err)
			return refusal_named(channel->spec, err);
	}
	TRY(find_targets(sources));
	// A task's events open for offline CPUs too, which without rings costs little.
	if (sources->has_rings || !scope_follows_tasks(sources->scope))
		hotplug_init(&sources->hotplug, !scope_follows_tasks(sources->scope));
	TRY(open_on_scope(sources, may_overlap));
	if (!sources->all.count && sources->targets.count)
		return refusal_of_scope(ESRCH, sources->scope, sources->targets.items[0], NULL);
	vector_for_each(channel, &sources->channels) {
		if (channel->spec && !has_sources(sources, channel->event))
			return error_create(ENODEV, "choose others with -C",
					    "none of those CPUs is online and has %s",
					    channel->spec->name);
	}
	return NULL;
}

static void control(struct sources *sources, size_t first, bool of_tracker, unsigned long request)
{
	for (size_t i = first; i < sources->all.count; i++) {
		const struct source *source = &sources->all.items[i];
		if ((channel_of(sources, source)->event == TRACKER) == of_tracker)
			ioctl(source->fd, request, 0);
	}
}

void sources_enable_tracker(struct sources *sources)
{
	if (sources->scope->kind != SCOPE_COMMAND)
		control(sources, 0, true, PERF_EVENT_IOC_ENABLE);
}

// The tracker's time lies within that of the others, so that none seems to have missed any.
void sources_start_from(struct sources *sources, size_t first)
{
	control(sources, first, false, PERF_EVENT_IOC_ENABLE);
	control(sources, first, true, PERF_EVENT_IOC_ENABLE);
}

void sources_start(struct sources *sources)
{
	if (sources->scope->kind != SCOPE_COMMAND)
		sources_start_from(sources, 0);
	vector_for_each(source, &sources->all) {
		if (channel_of(sources, source)->event == TRACKER)
			source->base = event_read(source->fd);
	}
}

void sources_stop(struct sources *sources)
{
	control(sources, 0, true, PERF_EVENT_IOC_DISABLE);
	control(sources, 0, false, PERF_EVENT_IOC_DISABLE);
}

static bool is_on_cpu(const struct sources *sources, uint32_t event, int cpu)
{
	vector_for_each(channel, &sources->channels) {
		if (channel->event == event && belongs_on(sources, channel, cpu))
			return scope_has_cpu(sources->scope, cpu);
	}
	return false;
}

// An event for a task on one CPU counts as enabled while the task runs on any. So there, only the
// tracker can tell for how long the event should have run.
struct event_totals sources_read(const struct sources *sources, uint32_t event)
{
	bool asks_tracker = sources->per_cpu && scope_follows_tasks(sources->scope);
	struct event_totals sum = { 0 };
	vector_for_each(source, &sources->all) {
		uint32_t own = channel_of(sources, source)->event;
		bool is_yardstick = asks_tracker && own == TRACKER;
		if ((source->fd < 0 && !source->last.enabled_ns) || (own != event && !is_yardstick))
			continue;
		struct event_totals totals = source->fd < 0 ? source->last : event_read(source->fd);
		sum.lost += own == event ? totals.lost : 0;
		if (!is_on_cpu(sources, event, source->cpu))
			continue;
		if (is_yardstick)
			sum.enabled_ns += totals.running_ns - source->base.running_ns;
		if (own != event)
			continue;
		sum.count += totals.count;
		sum.running_ns += totals.running_ns - source->base.running_ns;
		sum.enabled_ns += asks_tracker ? 0 : totals.enabled_ns - source->base.enabled_ns;
	}
	// Events start and end one after another, which for short tasks adds up to a little.
	if (asks_tracker && sum.running_ns >= sum.enabled_ns - sum.enabled_ns / 100)
		sum.enabled_ns = sum.running_ns;
	return sum;
}

bool sources_exclude_kernel(const struct sources *sources, uint32_t event)
{
	vector_for_each(channel, &sources->channels) {
		if (channel->event == event)
			return channel->attr.exclude_kernel;
	}
	return false;
}

bool sources_pump(struct sources *sources)
{
	// A thread that was being born at the start can have missed it.
	if (!sources->has_pumped && sources->scope->kind != SCOPE_COMMAND)
		sources_start_from(sources, 0);
	sources->has_pumped = true;
	const struct scope *scope = sources->scope;
	uint64_t now = now_ns();
	if (now - sources->checked_ns < END_CHECK_NS)
		return false;
	sources->checked_ns = now;
	while (sources->targets.count && has_ended(scope, *vector_last(&sources->targets)))
		sources->targets.count--;
	if (scope->kind == SCOPE_CGROUP)
		return access(scope->cgroup, F_OK) < 0;
	return scope->ids.count && !sources->targets.count;
}
