#include "profile/sum/groups.h"

DEFINE_KEYED_MAP(sample_map, struct key, uint64_t, key_hash, key_equal)

struct place_sums groups_sum_places(const struct profile *profile, const uint32_t *groups)
{
	AUTO(sample_map_free) struct sample_map samples = { 0 };
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];
		struct key key = { profile->stacks.items[entry->stack].place, groups[i] };
		*sample_map_put(&samples, key) += entry->sum.samples;
	}
	struct place_sums sums = { 0 };
	map_for_each(slot, &samples) {
		struct key key = map_key(&samples, slot);
		vector_push(&sums, (struct place_sum){ key.a, key.b, map_value(&samples, slot) });
	}
	return sums;
}

struct profile group_extract(const struct profile *profile, const uint32_t *entries, size_t count)
{
	struct profile group = *profile;
	group.entries = (typeof(group.entries)){ 0 };
	group.stacks = (typeof(group.stacks)){ 0 };
	group.selected = (struct sum){ 0 };
	vector_resize(&group.stacks, CAPTURE_ROOT_LIMIT);
	AUTO(id_map_free) struct id_map new_ids = { 0 };
	VECTOR(uint32_t) missing = { 0 }; // the stacks that an entry still needs, innermost first
	for (size_t i = 0; i < count; i++) {
		struct profile_entry entry = profile->entries.items[entries[i]];
		const uint32_t *known = NULL;
		while (entry.stack >= CAPTURE_ROOT_LIMIT &&
		       !(known = id_map_get(&new_ids, entry.stack))) {
			vector_push(&missing, entry.stack);
			entry.stack = profile->stacks.items[entry.stack].parent;
		}
		entry.stack = known ? *known : entry.stack;
		while (missing.count) {
			uint32_t old = missing.items[--missing.count];
			struct profile_stack stack = { entry.stack,
						       profile->stacks.items[old].place };
			entry.stack = *id_map_put(&new_ids, old) = group.stacks.count;
			vector_push(&group.stacks, stack);
		}
		vector_push(&group.entries, entry);
		sum_add(&group.selected, entry.sum);
	}
	vector_free(&missing);
	return group;
}

void group_free(struct profile *group)
{
	vector_free(&group->entries);
	vector_free(&group->stacks);
}
