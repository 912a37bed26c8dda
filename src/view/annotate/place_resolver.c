#include "view/annotate/place_resolver.h"

#include "image/demangle.h"
#include "profile/key.h"

// Instructions, by place.
DEFINE_KEYED_MAP(place_counts, struct key, uint64_t, key_hash, key_equal)

void place_resolver_deinit(struct locator *locator)
{
	key_map_free(&locator->places);
	function_index_deinit(&locator->functions);
}

static uint32_t inlined_function(struct locator *locator, uint32_t image,
				 const struct location_level *level)
{
	struct profile *profile = locator->originals->profile;
	AUTO_FREE char *readable = demangle(level->name);
	struct profile_function function = {
		.image = image,
		.name = string_set_intern(&profile->strings, readable ?: level->name),
		.mangled = string_set_intern(&profile->strings, level->name),
		.file = string_set_intern(&profile->strings, level->declared_file),
		.line = level->declared_line,
	};
	return function_index_add(&locator->functions, profile, &function);
}

uint32_t place_resolver_at(struct locator *locator, uint32_t function, uint64_t address)
{
	uint32_t *id = key_map_put(&locator->places, (struct key){ function, address });
	if (*id)
		return *id;
	struct profile *profile = locator->originals->profile;
	uint32_t image = profile->functions.items[function].image;
	struct location location;
	artifacts_locate(locator->originals, image, address, &location);
	for (size_t i = 0; i < location.depth; i++) {
		const struct location_level *level = &location.levels[i];
		struct profile_place place = {
			.function = i ? inlined_function(locator, image, level) : function,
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
static struct image *decodable(struct locator *locator, uint32_t place)
{
	uint32_t id = profile_function_at(locator->originals->profile, place)->image;
	struct image *image = artifacts_binary(locator->originals, id)->image;
	return image && image_arch(image) ? image : NULL;
}

static void spread_run(struct locator *locator, const struct exact_run *run,
		       struct place_counts *counts)
{
	const struct profile *profile = locator->originals->profile;
	struct image *image = decodable(locator, run->first);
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
			at - first.start >= first.size && decodable(locator, run->from) == image;
		uint32_t function =
			profile_real_function(profile, has_left ? run->from : run->first);
		struct key place = { place_resolver_at(locator, function, at) };
		*place_counts_put(counts, place) += run->count;
	}
}

void place_resolver_spread_runs(struct locator *locator)
{
	struct profile *profile = locator->originals->profile;
	if (!profile_form(profile)->has_branch_trace)
		return;
	AUTO(place_counts_free) struct place_counts counts = { 0 };
	vector_for_each(run, &profile->exact.runs)
		spread_run(locator, run, &counts);
	vector_keep_if(entry, &profile->entries,
		       !decodable(locator, profile->stacks.items[entry->stack].place));
	map_for_each(slot, &counts) {
		uint64_t count = map_value(&counts, slot);
		vector_push(&profile->entries, (struct profile_entry){ profile->stacks.count,
								       .sum = { count, count } });
		vector_push(&profile->stacks,
			    (struct profile_stack){ CAPTURE_ROOT_WHOLE, map_key(&counts, slot).a });
	}
}
