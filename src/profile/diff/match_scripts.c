#include "profile/diff/match_scripts.h"

#include "profile/functions.h"
#include "profile/languages.h"

#define SEVERAL UINT32_MAX

struct script_file {
	unsigned sides; // a bit for each side that has it, or the file that it matches
	uint32_t same_as; // the id of the file that stands for it
};

// Matches the files that are alone on their sides in having some last `parts` parts.
static void match_tails(const struct string_set *paths, struct script_file *files, size_t parts)
{
	struct string_map tails[SIDES] = { 0 };
	for (uint32_t id = 1; id <= paths->strings.count; id++) {
		const char *path = string_set_text(paths, id);
		if (files[id].sides == (1 << BEFORE | 1 << AFTER) || script_is_built_in(path))
			continue;
		enum side side = files[id].sides == 1 << BEFORE ? BEFORE : AFTER;
		uint32_t *only = string_map_put(&tails[side], source_path_tail(path, parts));
		*only = *only ? SEVERAL : id;
	}
	map_for_each(slot, &tails[BEFORE]) {
		uint32_t before = map_value(&tails[BEFORE], slot);
		const uint32_t *after =
			string_map_get(&tails[AFTER], map_key(&tails[BEFORE], slot));
		if (before != SEVERAL && after && *after != SEVERAL)
			files[before] = files[*after] =
				(struct script_file){ 1 << BEFORE | 1 << AFTER, *after };
	}
	array_for_each(map, tails)
		string_map_free(map);
}

void match_find_scripts(const struct profile *const profiles[SIDES], uint32_t *ret[SIDES])
{
	AUTO(string_set_free) struct string_set paths = { 0 };
	VECTOR(struct script_file) files = { 0 };
	vector_resize(&files, 1);
	for (enum side side = BEFORE; side < SIDES; side++) {
		ret[side] = xcalloc(profiles[side]->functions.count, sizeof(*ret[side]));
		for (size_t i = 1; i < profiles[side]->functions.count; i++) {
			const struct profile_function *function =
				&profiles[side]->functions.items[i];
			if (!function->short_file)
				continue;
			uint32_t id = ret[side][i] = string_set_add(&paths, function->file);
			struct script_file *file = vector_slot(&files, id);
			*file = (struct script_file){ file->sides | 1 << side, id };
		}
	}
	for (size_t parts = SOURCE_MAX_TAIL; parts; parts--)
		match_tails(&paths, files.items, parts);
	for (size_t i = 1; i < profiles[BEFORE]->functions.count; i++)
		ret[BEFORE][i] = files.items[ret[BEFORE][i]].same_as;
	vector_free(&files);
}
