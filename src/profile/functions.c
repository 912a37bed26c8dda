#include "profile/functions.h"

#include "profile/languages.h"

void function_index_deinit(struct function_index *index)
{
	key_map_free(&index->by_path);
	key_map_free(&index->by_base_name);
	buffer_free(&index->scratch);
}

static struct key key_with_file(struct profile *profile, const struct profile_function *function,
				const char *file)
{
	uint32_t id = string_set_add(&profile->strings, file);
	return (struct key){ (uintptr_t)function->name, function->image,
			     id ? key_pair(id, function->line) : 0 };
}

// Each compilation unit spells the path of a header in its own way: with ".." in it, relative to
// another folder, or through a link such as /lib. What remains is that one path ends with the
// other.
static bool may_be_one_file(struct buffer *scratch, const char *a, const char *b)
{
	scratch->size = 0;
	buffer_putc(scratch, '/');
	source_put_confined_path(scratch, a);
	buffer_putc(scratch, '\0');
	size_t split = scratch->size;
	buffer_putc(scratch, '/');
	source_put_confined_path(scratch, b);
	a = buffer_text(scratch);
	b = a + split;
	return ends_with(a, b) || ends_with(b, a);
}

// Returns the id of the same function, or else makes `new_id` that and returns it.
static uint32_t find_or_claim(struct function_index *index, struct profile *profile,
			      const struct profile_function *function, uint32_t new_id)
{
	uint32_t *id =
		key_map_put(&index->by_path, key_with_file(profile, function, function->file));
	if (*id)
		return *id;
	// A runtime has only one path for a script.
	if (!function->file || profile->images.items[function->image].language)
		return *id = new_id;
	// Comparing with only the first namesake keeps the cost linear.
	uint32_t *first = key_map_put(&index->by_base_name,
				      key_with_file(profile, function, base_name(function->file)));
	if (*first &&
	    may_be_one_file(&index->scratch, function->file, profile->functions.items[*first].file))
		return *id = *first;
	*first = *first ?: new_id;
	return *id = new_id;
}

uint32_t function_index_add(struct function_index *index, struct profile *profile,
			    const struct profile_function *function)
{
	for (; index->indexed < profile->functions.count; index->indexed++)
		find_or_claim(index, profile, &profile->functions.items[index->indexed],
			      index->indexed);
	uint32_t id = find_or_claim(index, profile, function, index->indexed);
	if (id == index->indexed) {
		vector_push(&profile->functions, *function);
		index->indexed++;
	}
	return id;
}

// Many packages have a file of this name, so it says little without its folder.
static bool is_common_file(const char *name)
{
	return starts_with(name, "__") || starts_with(name, "index.");
}

// Gives `tails` the offset of each path's shortest end that no other path has, by the path's id.
static void find_unique_tails(struct id_map *tails, const struct string_set *paths)
{
	size_t count = paths->strings.count;
	for (size_t parts = 1; parts <= SOURCE_MAX_TAIL && map_count(tails) < count; parts++) {
		AUTO(string_map_free) struct string_map uses = { 0 };
		vector_for_each(path, &paths->strings)
			++*string_map_put(&uses, source_path_tail(*path, parts));
		for (uint32_t id = 1; id <= count; id++) {
			const char *path = string_set_text(paths, id);
			const char *tail = source_path_tail(path, parts);
			if (!id_map_get(tails, id) && *string_map_get(&uses, tail) == 1 &&
			    (parts > 1 || !is_common_file(tail)))
				*id_map_put(tails, id) = tail - path;
		}
	}
}

static void shorten_script_files(struct profile *profile)
{
	AUTO(string_set_free) struct string_set paths = { 0 };
	vector_for_each(f, &profile->functions) {
		if (f->file && profile_is_script(profile, f) && !script_is_built_in(f->file))
			string_set_add(&paths, f->file);
	}
	AUTO(id_map_free) struct id_map tails = { 0 };
	find_unique_tails(&tails, &paths);
	vector_for_each(f, &profile->functions) {
		if (!f->file || !profile_is_script(profile, f))
			continue;
		const uint32_t *offset = id_map_get(&tails, string_set_find(&paths, f->file));
		f->short_file = f->file + (offset ? *offset : 0);
	}
}

static struct key key_in_script(const struct profile_function *function)
{
	return (struct key){ (uintptr_t)function->name, function->image,
			     (uintptr_t)function->file };
}

void functions_qualify(struct profile *profile)
{
	shorten_script_files(profile);
	AUTO(key_map_free) struct key_map in_script = { 0 };
	AUTO(key_map_free) struct key_map names = { 0 };
	AUTO(key_map_free) struct key_map base_names = { 0 };
	vector_for_each(f, &profile->functions) {
		++*key_map_put(&names, key_with_file(profile, f, NULL));
		if (f->short_file)
			++*key_map_put(&in_script, key_in_script(f));
		else if (f->file)
			++*key_map_put(&base_names, key_with_file(profile, f, base_name(f->file)));
	}
	vector_for_each(f, &profile->functions) {
		if (!f->file || *key_map_put(&names, key_with_file(profile, f, NULL)) == 1)
			continue;
		if (f->short_file && *key_map_put(&in_script, key_in_script(f)) == 1) {
			f->qualifier = f->short_file;
			continue;
		}
		const char *file = f->short_file ?: base_name(f->file);
		if (*key_map_put(&base_names, key_with_file(profile, f, file)) > 1)
			file = f->file;
		AUTO_FREE char *text = xasprintf("%s:%u", file, f->line);
		f->qualifier = string_set_intern(&profile->strings, text);
	}
}

void source_put_confined_path(struct buffer *out, const char *path)
{
	size_t root = out->size;
	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (length == 2 && starts_with(path, "..")) {
			while (out->size > root && out->data[--out->size] != '/')
				continue;
		} else if (length > (*path == '.')) {
			if (out->size > root)
				buffer_putc(out, '/');
			buffer_put(out, path, length);
		}
	}
}

const char *source_path_tail(const char *path, size_t parts)
{
	const char *slash = strchr(path, '\0');
	while (parts-- && slash)
		slash = memrchr(path, '/', slash - path);
	return slash && slash[1] ? slash + 1 : path;
}
