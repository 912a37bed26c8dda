// Finds the source file that some code was compiled from.
#include "base/file.h"
#include "profile/name.h"
#include "view/annotate/originals.h"

static uint32_t last_line(struct originals *originals, const char *path)
{
	if (!map_count(&originals->last_lines)) {
		vector_for_each(place, &originals->profile->places) {
			uint32_t *last = id_map_put(&originals->last_lines, (uintptr_t)place->file);
			*last = MAX(*last, place->line);
		}
	}
	return *id_map_put(&originals->last_lines, (uintptr_t)path);
}

// Whether one of the file's functions is named on the line that is said to declare it.
static bool declares_a_function(const struct profile *profile, const char *path,
				const struct source_text *text)
{
	AUTO_BUFFER struct buffer name = { 0 };
	AUTO_BUFFER struct buffer line = { 0 };
	vector_for_each(function, &profile->functions) {
		if (function->file != path)
			continue;
		name.size = line.size = 0;
		name_collapse(&name, function->name, "<(", NULL);
		const char *word = buffer_text(&name) + name.size;
		while (word > name.data && !strchr(":. ", word[-1]))
			word--;
		source_text_put_line(&line, text, function->line);
		if (*word && strstr(buffer_text(&line), word))
			return true;
	}
	return false;
}

static struct error *check_age(struct originals *originals, uint32_t image,
			       const struct candidate *candidate)
{
	const struct original_binary *binary = originals_binary(originals, image);
	const char *older = NULL;
	if (binary->image && candidate->modified_ns > binary->modified_ns)
		older = originals->profile->images.items[image].name;
	else if (originals_is_later(originals, candidate->modified_ns))
		older = "the recording";
	if (!older)
		return NULL;
	return error_create(
		ESTALE,
		originals->search->allows_newer ?
			NULL :
			"rebuild and record again, or add --allow-newer if it is unchanged",
		"%s is newer than %s, so its lines may have moved", candidate->path, older);
}

static struct error *accept(struct originals *originals, struct original_source *source,
			    const struct candidate *candidate, struct span bytes)
{
	AUTO(source_text_deinit) struct source_text text;
	source_text_init(&text, bytes);
	// Many projects have a util.c.
	if (candidate->is_guess && !declares_a_function(originals->profile, source->path, &text))
		return error_create(ENOENT, NULL, "%s is another file", candidate->path);
	uint32_t last = last_line(originals, source->path);
	if (last > text.starts.count)
		return error_create(ESTALE, "rebuild and record again",
				    "%s is not the file that was compiled: it has no line %u",
				    candidate->path, last);
	struct error *age = check_age(originals, source->image, candidate);
	if (age && !originals->search->allows_newer)
		return age;
	source->trouble = age;
	source->found = xstrdup(candidate->path);
	source->modified_ns = candidate->modified_ns;
	source->text = text;
	text = (struct source_text){ 0 };
	return NULL;
}

static struct error *check_size(const struct candidate *candidate)
{
	if (candidate->size <= SOURCE_MOST_BYTES)
		return NULL;
	return error_create(EFBIG, NULL, "%s is larger than %zu MiB", candidate->path,
			    SOURCE_MOST_BYTES >> 20);
}

static struct error *judge(struct originals *originals, const struct candidate *candidate,
			   void *context)
{
	TRY(check_size(candidate));
	// Some files under /proc look empty, but never end.
	AUTO_BUFFER struct buffer bytes = { 0 };
	int result = candidate->size ? file_read_fd(candidate->fd, &bytes) : 0;
	if (result < 0)
		return error_create(-result, NULL, "cannot read %s: %m", candidate->path);
	return accept(originals, context, candidate,
		      (struct span){ (uint8_t *)bytes.data, bytes.size });
}

static struct error *unpack(struct originals *originals, struct original_source *source)
{
	AUTO_FREE char *name = originals_source_name(
		&originals->profile->images.items[source->image], source->path);
	struct candidate candidate = { source->path };
	struct span bytes;
	TRY(originals_unpack(originals, name, source->path, &bytes, &candidate.modified_ns));
	candidate.size = bytes.size;
	struct error *err = check_size(&candidate) ?: accept(originals, source, &candidate, bytes);
	free((void *)bytes.data);
	return err;
}

const struct original_source *originals_source(struct originals *originals, uint32_t image,
					       const char *path)
{
	uint32_t *id = key_map_put(&originals->source_ids, (struct key){ image, (uintptr_t)path });
	if (*id)
		return originals->sources.items[*id - 1];
	struct original_source *source = xmalloc(sizeof(*source));
	*source = (struct original_source){ image, path };
	vector_push(&originals->sources, source);
	*id = originals->sources.count;
	struct error *err = unpack(originals, source);
	if (err && (err = originals_search(originals, path, err, judge, source)))
		source->trouble = err;
	return source;
}
