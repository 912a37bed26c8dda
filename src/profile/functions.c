#include "profile/functions.h"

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

void functions_qualify(struct profile *profile)
{
	AUTO(key_map_free) struct key_map names = { 0 };
	AUTO(key_map_free) struct key_map base_names = { 0 };
	vector_for_each(f, &profile->functions) {
		++*key_map_put(&names, key_with_file(profile, f, NULL));
		if (f->file)
			++*key_map_put(&base_names, key_with_file(profile, f, base_name(f->file)));
	}
	vector_for_each(f, &profile->functions) {
		if (!f->file || *key_map_put(&names, key_with_file(profile, f, NULL)) == 1)
			continue;
		const char *base = base_name(f->file);
		bool needs_path = *key_map_put(&base_names, key_with_file(profile, f, base)) > 1;
		AUTO_FREE char *text = xasprintf("%s:%u", needs_path ? f->file : base, f->line);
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
