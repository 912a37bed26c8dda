#include "engine/perf/buffers/duplicate_filter.h"

#include "base/cpus.h"

static uint64_t key_of(uint32_t tid, uint32_t pmu_event, int cpu)
{
	return key_pair(tid, pmu_event * cpus_possible() + cpu);
}

// Thread ids are reused.
static void forget_thread(struct duplicate_filter *filter, const struct event_set *set,
			  uint32_t tid)
{
	for (uint32_t pmu_event = 0; pmu_event < set->pmu_events.count; pmu_event++) {
		for (int cpu = 0; cpu < cpus_possible(); cpu++)
			id_map_remove(&filter->reporters, key_of(tid, pmu_event, cpu));
	}
}

// A thread's descriptors are opened in order, so a child that inherited one has all earlier ones.
static void close_batch_up_to(struct event_set *set, size_t index)
{
	uint32_t batch = set->descriptors.items[index].batch;
	for (size_t i = index + 1; i-- && set->descriptors.items[i].batch == batch;)
		event_descriptor_close(&set->descriptors.items[i]);
}

bool duplicate_filter_rejects(struct duplicate_filter *filter, struct event_set *set,
			      struct event_descriptor *descriptor, const struct perf_record *record)
{
	if (likely(!set->late_threads))
		return false;
	if (record->type == PERF_RECORD_EXIT)
		forget_thread(filter, set, record->tid);
	if (record->type != PERF_RECORD_SAMPLE)
		return false;
	if (descriptor->fd < 0)
		return true;

	uint32_t own = descriptor - set->descriptors.items + 1;
	uint32_t *reporter = id_map_put(
		&filter->reporters, key_of(record->tid, descriptor->pmu_event, descriptor->cpu));
	uint32_t other = *reporter;
	if (!other || other == own || set->descriptors.items[other - 1].fd < 0) {
		*reporter = own;
		return false;
	}
	*reporter = MIN(own, other);
	close_batch_up_to(set, MAX(own, other) - 1);
	return true;
}
