#include "view/annotate/place_resolver.h"

#include "image/demangle.h"
#include "profile/key.h"

// Instructions, by place.
DEFINE_KEYED_MAP(place_counts, struct key, uint64_t, key_hash, key_equal)

void place_resolver_deinit(struct place_resolver *resolver)
{
	key_map_free(&resolver->places);
	function_index_deinit(&resolver->functions);
}

static uint32_t inlined_function(struct place_resolver *resolver, uint32_t image,
				 const struct location_level *level)
{
	struct profile *profile = resolver->artifacts->profile;
	AUTO_FREE char *readable = demangle(level->name);
	struct profile_function function = {
		.image = image,
		.name = string_set_intern(&profile->strings, readable ?: level->name),
		.mangled = string_set_intern(&profile->strings, level->name),
		.file = string_set_intern(&profile->strings, level->declared_file),
		.line = level->declared_line,
	};
	return function_index_add(&resolver->functions, profile, &function);
}

uint32_t place_resolver_at(struct place_resolver *resolver, uint32_t function, uint64_t address)
{
	uint32_t *id = key_map_put(&resolver->places, (struct key){ function, address });
	if (*id)
		return *id;
	struct profile *profile = resolver->artifacts->profile;
	uint32_t image = profile->functions.items[function].image;
	struct location location;
	artifacts_locate(resolver->artifacts, image, address, &location);
	for (size_t i = 0; i < location.depth; i++) {
		const struct location_level *level = &location.levels[i];
		struct profile_place place = {
			.function = i ? inlined_function(resolver, image, level) : function,
			.outer = *id,
			.address = address,
			.file = string_set_intern(&profile->strings, level->file),
			.line = level->line,
		};
		*id = profile->places.count;
		vector_push(&profile->places, place);
	}
	return *id;
}

// The binary of a place, if it is there and sonde knows its CPU.
static struct image *decodable(struct place_resolver *resolver, uint32_t place)
{
	uint32_t id = profile_function_at(resolver->artifacts->profile, place)->image;
	struct image *image = artifacts_binary(resolver->artifacts, id)->image;
	return image && image_arch(image) ? image : NULL;
}

static void spread_run(struct place_resolver *resolver, const struct exact_run *run,
		       struct place_counts *counts)
{
	const struct profile *profile = resolver->artifacts->profile;
	struct image *image = decodable(resolver, run->first);
	if (!image)
		return;
	uint64_t start = profile->places.items[run->first].address;
	struct code code = image_code(image, start);
	struct location first;
	image_locate(image, start, &first);
	struct transfer transfer;
	for (uint64_t at = start;
	     at - start < run->size && image_arch(image)->decode_transfer(code, at, &transfer);
	     at += transfer.length) {
		// Code can run off the end of one function and into the next.
		bool has_left =
			at - first.start >= first.size && decodable(resolver, run->from) == image;
		uint32_t function =
			profile_real_function(profile, has_left ? run->from : run->first);
		struct key place = { place_resolver_at(resolver, function, at) };
		*place_counts_put(counts, place) += run->count;
	}
}

void place_resolver_spread_runs(struct place_resolver *resolver)
{
	struct profile *profile = resolver->artifacts->profile;
	if (!profile_form(profile)->has_branch_trace)
		return;
	AUTO(place_counts_free) struct place_counts counts = { 0 };
	vector_for_each(run, &profile->exact.runs)
		spread_run(resolver, run, &counts);
	vector_keep_if(entry, &profile->entries,
		       !decodable(resolver, profile->stacks.items[entry->stack].place));
	map_for_each(slot, &counts) {
		uint64_t count = map_value(&counts, slot);
		vector_push(&profile->entries, (struct profile_entry){ profile->stacks.count,
								       .sum = { count, count } });
		vector_push(&profile->stacks,
			    (struct profile_stack){ CAPTURE_ROOT_WHOLE, map_key(&counts, slot).a });
	}
}
