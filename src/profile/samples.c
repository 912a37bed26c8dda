#include "profile/samples.h"

void samples_deinit(struct samples *samples)
{
	vector_free(&samples->first_entry);
	key_map_free(&samples->other_entries);
}

static struct profile_entry *entry_for(struct samples *samples, const struct capture_sample *sample)
{
	struct profile *profile = samples->profile;
	uint32_t cpu = samples->request->keep_cpus ? sample->cpu : 0;
	uint32_t *slot = &samples->first_entry.items[sample->stack];
	if (*slot) {
		struct profile_entry *first = &profile->entries.items[*slot - 1];
		if (first->task == sample->task && first->cpu == cpu)
			return first;
		slot = key_map_put(&samples->other_entries,
				   (struct key){ sample->stack, sample->task, cpu });
	}
	if (!*slot) {
		vector_push(&profile->entries,
			    (struct profile_entry){ sample->stack, sample->task, cpu });
		*slot = profile->entries.count;
	}
	return &profile->entries.items[*slot - 1];
}

// As a function of its own, gcc would drop it for having no effect.
static ALWAYS_INLINE void fetch_entries(const struct samples *samples)
{
	for (size_t i = 0; i < samples->count; i++) {
		uint32_t number = samples->first_entry.items[samples->batch[i].stack];
		if (!number)
			continue;
		const struct profile_entry *entry = &samples->profile->entries.items[number - 1];
		__builtin_prefetch(&entry->task);
		__builtin_prefetch(&entry->sum.waiting_weight);
	}
}

void samples_flush(struct samples *samples)
{
	vector_resize(&samples->first_entry, samples->capture->stacks.count);
	fetch_entries(samples);
	for (size_t i = 0; i < samples->count; i++) {
		const struct capture_sample *sample = &samples->batch[i];
		struct profile_entry *entry = entry_for(samples, sample);
		struct sum one = sum_of_sample(sample);
		sum_add(&entry->sum, one);
		if (samples->request->keep_timeline) {
			struct moment moment =
				moment_of(samples->profile, entry, sample->time_ns, one);
			moment.cpu = sample->cpu;
			vector_push(&samples->profile->timeline.moments, moment);
		}
	}
	samples->count = 0;
}
