#include "engine/perf/counter.h"

#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "engine/perf/events/event_set.h"
#include "engine/perf/events/refusal.h"
#include "engine/perf/probe.h"

#define FIRST_PAUSE_MS 1
#define PAUSE_MS 10

struct counter {
	struct engine engine;
	struct event_set events;
	struct counter_results *counts;
	struct rusage usage_before;
	uint64_t start_ns;
};

void counter_results_deinit(struct counter_results *counts)
{
	vector_for_each(count, &counts->all)
		error_destroy(count->refusal);
	vector_free(&counts->all);
	free(TAKE(counts->missed_cpus));
}

static struct error *extend_to_cpu(void *context, int cpu)
{
	struct event_set *set = context;
	size_t first = set->descriptors.count;
	struct error *err = event_set_add_cpu(set, cpu, NULL);
	event_set_start_from(set, first);
	return err;
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct counter *counter = (struct counter *)engine;
	struct pollfd wake = { .fd = wake_fd, .events = POLLIN };
	bool woken = poll(&wake, 1, counter->events.has_pumped ? PAUSE_MS : FIRST_PAUSE_MS) > 0;
	engine->ended |= event_set_pump(&counter->events);
	hotplug_follow(&counter->events.hotplug, extend_to_cpu, &counter->events);
	return woken;
}

// getrusage(2) has a few of the software events, even where perf events are denied.
static void read_usage(const struct counter *counter, const struct rusage *now,
		       struct counter_result *count)
{
	const struct rusage *before = &counter->usage_before;
	const struct event_spec *spec = count->spec;
	uint64_t minor = now->ru_minflt - before->ru_minflt;
	uint64_t major = now->ru_majflt - before->ru_majflt;
	uint64_t cpu_ns = counter->counts->user_ns + counter->counts->system_ns;
	const struct {
		uint64_t config, value;
		bool is_time;
	} figures[] = {
		{ PERF_COUNT_SW_CPU_CLOCK, cpu_ns, true },
		{ PERF_COUNT_SW_TASK_CLOCK, cpu_ns, true },
		{ PERF_COUNT_SW_PAGE_FAULTS, minor + major },
		{ PERF_COUNT_SW_PAGE_FAULTS_MIN, minor },
		{ PERF_COUNT_SW_PAGE_FAULTS_MAJ, major },
		{ PERF_COUNT_SW_CONTEXT_SWITCHES,
		  now->ru_nvcsw + now->ru_nivcsw - before->ru_nvcsw - before->ru_nivcsw },
	};
	if (spec->exclude_user || spec->exclude_kernel || counter->events.scope->no_inherit)
		return;
	array_for_each(figure, figures) {
		// Every program has page faults. gVisor reports none, so only its times are real.
		if (!event_spec_is(spec, PERF_TYPE_SOFTWARE, figure->config) ||
		    !(minor || figure->is_time))
			continue;
		error_destroy(count->refusal);
		*count = (struct counter_result){ spec, .share = 1, .from_usage = true };
		count->raw = count->value = figure->value;
	}
}

static void read_event(const struct event_set *set, uint32_t event, struct counter_result *count)
{
	struct event_totals totals = event_set_read(set, event);
	count->raw = count->value = totals.count;
	count->share = 1;
	// The timers count all time, whatever they are told to exclude.
	count->user_only = event_set_excludes_kernel(set, event) && !count->spec->exclude_kernel &&
			   !event_spec_is_timer(count->spec);
	if (totals.running_ns >= totals.enabled_ns || event_spec_is_software(count->spec))
		return;
	count->share = (double)totals.running_ns / (double)totals.enabled_ns;
	if (totals.running_ns)
		count->value = (uint64_t)((double)totals.count / count->share);
	else
		count->refusal = error_create(EBUSY, "count fewer events, or for longer",
					      "never got a counter");
}

static void stop(struct engine *engine, struct capture_end *end UNUSED)
{
	struct counter *counter = (struct counter *)engine;
	const struct scope *scope = counter->events.scope;
	struct counter_results *counts = counter->counts;
	event_set_stop(&counter->events);
	counts->elapsed_ns = now_ns() - counter->start_ns;
	counts->missed_threads = counter->events.late_threads;
	counts->missed_cpus = hotplug_finish(&counter->events.hotplug);
	struct rusage usage;
	counts->has_usage = scope->kind == SCOPE_COMMAND && scope->launch->ended &&
			    getrusage(RUSAGE_CHILDREN, &usage) == 0;
	if (counts->has_usage) {
		counts->user_ns = scope->launch->user_ns;
		counts->system_ns = scope->launch->system_ns;
		counts->peak_rss_bytes = KIB(usage.ru_maxrss);
	}
	for (uint32_t event = 0; event < counts->all.count; event++) {
		struct counter_result *count = &counts->all.items[event];
		if (!count->refusal)
			read_event(&counter->events, event, count);
		else if (counts->has_usage)
			read_usage(counter, &usage, count);
	}
}

static int id_of(const struct event_descriptor *descriptor, enum count_split split)
{
	return split == COUNT_BY_CPU	? descriptor->cpu :
	       split == COUNT_BY_THREAD ? descriptor->tid :
					  0;
}

static int compare_ids(const void *a, const void *b, void *split)
{
	return COMPARE(id_of(a, *(enum count_split *)split), id_of(b, *(enum count_split *)split));
}

static void read_part(const struct counter *counter, const struct event_set *part, int id,
		      struct count_parts *parts)
{
	for (uint32_t event = 0; event < counter->counts->all.count; event++) {
		const struct counter_result *count = &counter->counts->all.items[event];
		struct event_totals totals = event_set_read(part, event);
		if (count->from_usage)
			totals.count = count->raw;
		if (event_spec_is_software(count->spec))
			totals.enabled_ns = totals.running_ns;
		vector_push(parts, (struct count_part){ id, event, totals });
	}
}

struct count_parts counter_read_parts(const struct engine *engine, enum count_split split)
{
	const struct counter *counter = (const struct counter *)engine;
	size_t count = counter->events.descriptors.count;
	AUTO_FREE struct event_descriptor *sorted = xcalloc(count + 1, sizeof(*sorted));
	for (size_t i = 0; i < count; i++)
		sorted[i] = counter->events.descriptors.items[i];
	qsort_r(sorted, count, sizeof(*sorted), compare_ids, &split);

	struct count_parts parts = { 0 };
	struct event_set part = counter->events; // it borrows everything
	size_t end = 0;
	do { // without perf events there is no descriptor, but still one part
		size_t first = end;
		while (end < count && !compare_ids(&sorted[first], &sorted[end], &split))
			end++;
		part.descriptors.items = &sorted[first];
		part.descriptors.count = end - first;
		read_part(counter, &part, id_of(&sorted[first], split), &parts);
	} while (end < count);
	return parts;
}

static void destroy(struct engine *engine)
{
	event_set_deinit(&((struct counter *)engine)->events);
	free(engine);
}

static struct error *refusal_for(const struct event_spec *spec, const struct scope *scope,
				 const struct error *denial)
{
	if (denial)
		return error_create(denial->code, denial->remedy, "cannot be counted, as %s",
				    denial->cause);
	return refusal_of_uncore(&spec->codes.items[0], scope) ?: probe_event(spec, false, NULL);
}

static void add_events(struct event_set *set, const struct counter_results *counts)
{
	set->per_cpu = set->scope->cpus.count;
	vector_for_each(count, &counts->all)
		set->per_cpu |= !count->refusal && CPU_COUNT(&count->spec->codes.items[0].cpus);
	if (set->per_cpu && scope_follows_tasks(set->scope))
		event_set_add(set, SIDE_BAND, NULL);
	for (uint32_t event = 0; event < counts->all.count; event++) {
		if (!counts->all.items[event].refusal)
			event_set_add(set, event, counts->all.items[event].spec);
	}
	// Even with nothing to count, a scope that is out of reach has to be refused.
	if (!set->pmu_events.count)
		event_set_add(set, SIDE_BAND, NULL);
}

struct error *counter_create(const struct scope *scope, const struct event_specs *events,
			     struct counter_results *counts, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	AUTO(error_cleanup) struct error *denial = probe_access();
	if (denial && scope->kind != SCOPE_COMMAND)
		return TAKE(denial);
	struct counter *counter = xcalloc(1, sizeof(*counter));
	AUTO(engine_cleanup) struct engine *engine = &counter->engine;
	engine->ops = &ops;
	counter->events.scope = scope;
	counter->counts = counts;
	vector_for_each(spec, events)
		vector_push(&counts->all,
			    (struct counter_result){ spec, refusal_for(spec, scope, denial) });
	if (!denial) {
		add_events(&counter->events, counts);
		TRY(event_set_open(&counter->events, false));
	}
	getrusage(RUSAGE_CHILDREN, &counter->usage_before);
	counter->start_ns = now_ns();
	event_set_start(&counter->events);
	*ret = TAKE(engine);
	return NULL;
}
