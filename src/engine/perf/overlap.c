#include "engine/perf/overlap.h"

#include "base/cpus.h"

static uint64_t key_of(uint32_t tid, uint32_t channel, int cpu)
{
	return key_pair(tid, channel * cpus_possible() + cpu);
}

// Thread ids come round again.
static void forget_thread(struct overlap *overlap, const struct sources *sources, uint32_t tid)
{
	for (uint32_t channel = 0; channel < sources->channels.count; channel++) {
		for (int cpu = 0; cpu < cpus_possible(); cpu++)
			id_map_remove(&overlap->reporters, key_of(tid, channel, cpu));
	}
}

// A thread's sources are opened in a row, so whoever inherited one has all those before it too.
static void drop_up_to(struct sources *sources, size_t index)
{
	uint32_t row = sources->all.items[index].row;
	for (size_t i = index + 1; i-- && sources->all.items[i].row == row;)
		sources_drop(&sources->all.items[i]);
}

bool overlap_is_double(struct overlap *overlap, struct sources *sources, struct source *source,
		       const struct perf_record *record)
{
	if (likely(!sources->latecomers))
		return false;
	if (record->type == PERF_RECORD_EXIT)
		forget_thread(overlap, sources, record->tid);
	if (record->type != PERF_RECORD_SAMPLE)
		return false;
	if (source->fd < 0)
		return true;

	uint32_t own = source - sources->all.items + 1;
	uint32_t *reporter =
		id_map_put(&overlap->reporters, key_of(record->tid, source->channel, source->cpu));
	uint32_t other = *reporter;
	if (!other || other == own || sources->all.items[other - 1].fd < 0) {
		*reporter = own;
		return false;
	}
	*reporter = MIN(own, other);
	drop_up_to(sources, MAX(own, other) - 1);
	return true;
}
