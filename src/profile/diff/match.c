#include "profile/diff/match.h"

#include "profile/diff/match_scripts.h"
#include "profile/key.h"

struct matcher {
	struct match match;
	const struct profile *const *profiles;
	uint32_t *names[SIDES]; // by function: its stable name in `match.strings`, or 0
	uint32_t *scripts[SIDES]; // by function; see match_scripts.h
};

// "libz.so.1.2.13" and "libz-1.3.so" are both "libz.so".
static uint32_t image_stem(struct match *match, const char *name)
{
	const char *end = strstr(name, ".so.")		 ?:
				  ends_with(name, ".so") ? strrchr(name, '.') :
							   NULL;
	if (!end)
		return string_set_add(&match->strings, name);
	const char *version = end;
	while (version > name && strchr("0123456789.", version[-1]))
		version--;
	end = version > name && version[-1] == '-' ? version - 1 : end;
	AUTO_FREE char *stem = xasprintf("%.*s.so", (int)(end - name), name);
	return string_set_add(&match->strings, stem);
}

static void group_images(struct matcher *m, enum side side, struct id_map *known)
{
	const struct profile *profile = m->profiles[side];
	struct match *match = &m->match;
	match->image_of[side] = xcalloc(profile->images.count, sizeof(uint32_t));
	for (size_t i = 1; i < profile->images.count; i++) {
		const struct profile_image *image = &profile->images.items[i];
		bool has_build = image->kind == CAPTURE_IMAGE_FILE && image->build_id.size;
		uint64_t by_name = key_pair(0, image_stem(match, image->name));
		uint64_t by_build = key_pair(
			1, string_set_add(&match->strings, build_id_text(&image->build_id).hex));
		uint32_t id = has_build ? *id_map_put(known, by_build) : 0;
		id = id ?: *id_map_put(known, by_name);
		if (!id) {
			id = *id_map_put(known, by_name) = match->images.count;
			vector_push(&match->images,
				    (struct match_image){ .build_id = image->build_id,
							  .is_one_build = true });
		}
		*id_map_put(known, by_build) = match->image_of[side][i] = id;
		struct match_image *group = &match->images.items[id];
		group->names[side] = group->names[side] ?: image->name;
		group->is_one_build &=
			has_build && build_id_equal(&group->build_id, &image->build_id);
	}
}

// The function's image, if that is a file with no match on the other side. Else 0.
static uint32_t unmatched_image(const struct matcher *m, enum side side, uint32_t function)
{
	const struct profile *profile = m->profiles[side];
	uint32_t image = profile->functions.items[function].image;
	uint32_t id = m->match.image_of[side][image];
	bool is_file = profile->images.items[image].kind == CAPTURE_IMAGE_FILE;
	return is_file && !m->match.images.items[id].names[!side] ? id : 0;
}

static void join_images(struct matcher *m, uint32_t before, uint32_t after)
{
	struct match_image *images = m->match.images.items;
	images[before].names[AFTER] = TAKE(images[after].names[AFTER]);
	images[before].is_one_build = false;
	for (size_t i = 1; i < m->profiles[AFTER]->images.count; i++) {
		if (m->match.image_of[AFTER][i] == after)
			m->match.image_of[AFTER][i] = before;
	}
}

// Two unmatched files count as one renamed file if they share most of the function names of the
// smaller.
static void join_by_functions(struct matcher *m)
{
	AUTO_FREE uint32_t *named = xcalloc(m->match.images.count, sizeof(*named));
	AUTO_FREE uint32_t *image_of_name =
		xcalloc(m->match.strings.strings.count + 1, sizeof(*image_of_name));
	AUTO(id_map_free) struct id_map shared = { 0 };
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (size_t i = 1; i < m->profiles[side]->functions.count; i++) {
			uint32_t image = unmatched_image(m, side, i), name = m->names[side][i];
			if (!image || !name)
				continue;
			named[image]++;
			if (side == BEFORE)
				image_of_name[name] = image;
			else if (image_of_name[name])
				++*id_map_put(&shared, key_pair(image_of_name[name], image));
		}
	}
	const struct match_image *images = m->match.images.items;
	map_for_each(slot, &shared) {
		uint32_t before = map_key(&shared, slot) >> 32, after = map_key(&shared, slot);
		if (!images[before].names[AFTER] && images[after].names[AFTER] &&
		    2 * map_value(&shared, slot) > MIN(named[before], named[after]))
			join_images(m, before, after);
	}
}

// The only program that the other side lacks, or 0.
static uint32_t unmatched_program(const struct match *match, enum side side)
{
	uint32_t found = 0, count = 0;
	vector_for_each(image, &match->images) {
		const char *name = image->names[side];
		if (name && !image->names[!side] && name[0] != '[' && !strstr(name, ".so")) {
			found = image - match->images.items;
			count++;
		}
	}
	return count == 1 ? found : 0;
}

static void match_images(struct matcher *m)
{
	AUTO(id_map_free) struct id_map known = { 0 };
	vector_resize(&m->match.images, 1);
	for (enum side side = BEFORE; side < SIDES; side++)
		group_images(m, side, &known);
	join_by_functions(m);
	// A stripped program has no names to go by.
	uint32_t before = unmatched_program(&m->match, BEFORE),
		 after = unmatched_program(&m->match, AFTER);
	if (before && after)
		join_images(m, before, after);
}

// What is known of the functions that have one name in one image.
enum {
	NAME_IS_SHARED = 1 << 0,
	NAME_LACKS_FILE = 1 << 1,
};

struct match_index {
	struct id_map names; // by image and name: NAME_*
	struct key_map functions; // by image, name and file
	struct key_map starts; // by image and address
	struct key_map in_scripts; // by image, name and the number of the script
};

static uint32_t intern_function(struct match *match, uint32_t *id, struct match_function function)
{
	if (!*id) {
		*id = match->functions.count;
		vector_push(&match->functions, function);
	}
	return *id;
}

static uint32_t match_named(struct match *match, struct match_index *index, uint32_t image,
			    uint32_t name, const struct profile_function *function)
{
	const char *file = NULL;
	if (*id_map_put(&index->names, key_pair(image, name)) == NAME_IS_SHARED)
		file = string_set_intern(&match->strings, base_name(function->file));
	uint32_t id = intern_function(
		match, key_map_put(&index->functions, (struct key){ image, name, (uintptr_t)file }),
		(struct match_function){ image, string_set_text(&match->strings, name), file,
					 function->language });
	// One side may have had debug symbols that the other lacked.
	if (function->start)
		*key_map_put(&index->starts, (struct key){ image, function->start }) = id;
	return id;
}

// Namesakes in one file become one function, since their lines may have moved.
static uint32_t match_in_script(struct matcher *m, struct match_index *index, enum side side,
				uint32_t function)
{
	struct match *match = &m->match;
	const struct profile_function *f = &m->profiles[side]->functions.items[function];
	uint32_t image = match->image_of[side][f->image], name = m->names[side][function];
	struct key key = { image, name, m->scripts[side][function] };
	uint32_t id = intern_function(
		match, key_map_put(&index->in_scripts, key),
		(struct match_function){ image, string_set_text(&match->strings, name),
					 .language = f->language });
	struct match_function *matched = &match->functions.items[id];
	matched->short_file = f->short_file;
	if (*id_map_put(&index->names, key_pair(image, name)) & NAME_IS_SHARED)
		matched->file = f->short_file;
	return id;
}

static uint32_t match_nameless(struct match *match, struct match_index *index, uint32_t image,
			       const struct profile_function *function)
{
	struct match_image *group = &match->images.items[image];
	if (group->is_one_build || !group->names[BEFORE] || !group->names[AFTER])
		return intern_function(
			match, key_map_put(&index->starts, (struct key){ image, function->start }),
			(struct match_function){ image, function->name });
	AUTO_FREE char *name = xasprintf("%s+?", group->names[AFTER]);
	return intern_function(
		match, &group->nameless,
		(struct match_function){ image, string_set_intern(&match->strings, name) });
}

static void flag_names(struct matcher *m, struct match_index *index, enum side side)
{
	for (size_t i = 1; i < m->profiles[side]->functions.count; i++) {
		const struct profile_function *f = &m->profiles[side]->functions.items[i];
		uint64_t key = key_pair(m->match.image_of[side][f->image], m->names[side][i]);
		*id_map_put(&index->names, key) |=
			(f->qualifier ? NAME_IS_SHARED : 0) | (f->file ? 0 : NAME_LACKS_FILE);
	}
}

static void match_side(struct matcher *m, struct match_index *index, enum side side, bool named)
{
	struct match *match = &m->match;
	for (size_t i = 1; i < m->profiles[side]->functions.count; i++) {
		const struct profile_function *f = &m->profiles[side]->functions.items[i];
		uint32_t image = match->image_of[side][f->image], name = m->names[side][i];
		if (named && name && m->scripts[side][i])
			match->function_of[side][i] = match_in_script(m, index, side, i);
		else if (named && name)
			match->function_of[side][i] = match_named(match, index, image, name, f);
		else if (!named && !name)
			match->function_of[side][i] = match_nameless(match, index, image, f);
	}
}

static void match_functions(struct matcher *m)
{
	struct match_index index = { 0 };
	vector_push(&m->match.functions, (struct match_function){ .name = "" });
	for (enum side side = BEFORE; side < SIDES; side++) {
		m->match.function_of[side] =
			xcalloc(m->profiles[side]->functions.count, sizeof(uint32_t));
		flag_names(m, &index, side);
	}
	for (enum side side = BEFORE; side < SIDES; side++)
		match_side(m, &index, side, true);
	for (enum side side = BEFORE; side < SIDES; side++)
		match_side(m, &index, side, false);
	id_map_free(&index.names);
	key_map_free(&index.functions);
	key_map_free(&index.starts);
	key_map_free(&index.in_scripts);
}

struct match match_profiles(const struct profile *const profiles[SIDES],
			    match_stem_finder *stem_length)
{
	struct matcher m = { .profiles = profiles };
	match_find_names(profiles, stem_length, &m.match.strings, m.names);
	match_find_scripts(profiles, m.scripts);
	match_images(&m);
	match_functions(&m);
	for (enum side side = BEFORE; side < SIDES; side++) {
		free(m.names[side]);
		free(m.scripts[side]);
	}
	return m.match;
}

void match_free(struct match *match)
{
	vector_free(&match->images);
	vector_free(&match->functions);
	for (enum side side = BEFORE; side < SIDES; side++) {
		free(match->image_of[side]);
		free(match->function_of[side]);
	}
	string_set_free(&match->strings);
}
