// Finds the source file that some code was compiled from, or that of a script.
#include <ctype.h>

#include "base/file.h"
#include "base/function_name.h"
#include "base/inputs.h"
#include "view/annotate/scripts.h"
#include "view/annotate/trust.h"

static uint32_t last_line(struct artifacts *artifacts, const char *path)
{
	if (!map_count(&artifacts->last_lines)) {
		vector_for_each(place, &artifacts->profile->places) {
			uint32_t *last = id_map_put(&artifacts->last_lines, (uintptr_t)place->file);
			*last = MAX(*last, place->line);
		}
	}
	return *id_map_put(&artifacts->last_lines, (uintptr_t)path);
}

// A function's name as its definition has it: without scopes, parameters or template arguments.
static const char *bare_name(struct buffer *room, const struct profile_function *function)
{
	name_collapse(room, function->name, "<(", NULL);
	const char *word = buffer_text(room) + room->size;
	while (word > room->data && !strchr(":. ", word[-1]))
		word--;
	return word;
}

static bool line_has(const struct source_text *text, uint32_t number, const char *word)
{
	AUTO_BUFFER struct buffer line = { 0 };
	source_text_put_line(&line, text, number);
	return *word && strstr(buffer_text(&line), word);
}

// Whether one of the file's functions is named on the line that is said to declare it.
static bool declares_a_function(const struct profile *profile, const char *path,
				const struct source_text *text)
{
	vector_for_each(function, &profile->functions) {
		AUTO_BUFFER struct buffer room = { 0 };
		if (function->file == path &&
		    line_has(text, function->line, bare_name(&room, function)))
			return true;
	}
	return false;
}

// Whether a line looks like the start of a definition: "int name(" at the margin, and no prototype.
static bool defines(const char *line, const char *name)
{
	const char *at = strstr(line, name);
	if (!at || !(isalpha((uint8_t)*line) || *line == '_') ||
	    (at > line && !strchr(" *&:", at[-1])))
		return false;
	const char *after = at + strlen(name);
	after += *after == ' ';
	return after == strchr(line, '(') && (strchr(line, '{') || !strchr(line, ';'));
}

// The line that defines a function, if that is not where it was compiled. Else 0. A name that is
// merely absent from its line proves nothing, since a macro may have defined the function.
static uint32_t moved_to(const struct source_text *text, const struct profile_function *function)
{
	AUTO_BUFFER struct buffer room = { 0 };
	AUTO_BUFFER struct buffer line = { 0 };
	const char *name = bare_name(&room, function);
	if (!*name || !function->line || line_has(text, function->line, name))
		return 0;
	// A lambda's operator(), or a method that Rust derives, often shares its name with another
	// function in the file.
	if (strstr(function->name, "operator") || line_has(text, function->line, "#["))
		return 0;
	for (uint32_t number = 1; number <= text->starts.count; number++) {
		line.size = 0;
		source_text_put_line(&line, text, number);
		if (defines(buffer_text(&line), name))
			return number;
	}
	return 0;
}

static const char *stale_remedy(const struct artifacts *artifacts, uint32_t image)
{
	if (artifacts->search->allows_newer)
		return NULL;
	return script_language(artifacts, image) ?
		       "record again, or add --allow-newer if it is unchanged" :
		       "rebuild and record again, or add --allow-newer if it is unchanged";
}

// Catches an edit that timestamps miss: one made before the recording, after which the binary was
// copied or relinked.
static struct error *check_definitions(const struct artifacts *artifacts,
				       const struct source_artifact *source,
				       const struct candidate *candidate,
				       const struct source_text *text)
{
	const char *remedy = stale_remedy(artifacts, source->image);
	if (script_language(artifacts, source->image)) {
		const struct profile_function *moved =
			script_fit_of(artifacts->profile, source->path, text).moved;
		return moved ? error_create(ESTALE, remedy,
					    "%s has changed: it does not have %s at line %u",
					    candidate->path, moved->name, moved->line) :
			       NULL;
	}
	vector_for_each(function, &artifacts->profile->functions) {
		uint32_t line = function->file == source->path ? moved_to(text, function) : 0;
		if (line)
			return error_create(ESTALE, remedy,
					    "%s has changed: it has %s on line %u, not on line %u",
					    candidate->path, function->name, line, function->line);
	}
	return NULL;
}

static struct error *check_age(struct artifacts *artifacts, uint32_t image,
			       const struct candidate *candidate)
{
	const struct binary_artifact *binary = artifacts_binary(artifacts, image);
	const char *older = NULL;
	if (binary->image && candidate->modified_ns > binary->modified_ns)
		older = artifacts->profile->images.items[image].name;
	else if (artifacts_is_later(artifacts, candidate->modified_ns))
		older = "the recording";
	if (!older)
		return NULL;
	return error_create(ESTALE, stale_remedy(artifacts, image),
			    "%s is newer than %s, so its lines may have moved", candidate->path,
			    older);
}

static struct error *accept(struct artifacts *artifacts, struct source_artifact *source,
			    const struct candidate *candidate, struct span bytes)
{
	if (!source_is_text(bytes))
		return error_create(
			EILSEQ, "if it is UTF-16, convert it with `iconv -f UTF-16 -t UTF-8`",
			"%s is not UTF-8 text: it is full of NUL bytes", candidate->path);
	AUTO(source_text_deinit) struct source_text text;
	source_text_init(&text, bytes);
	// A guess may have found another project's file of the same name, such as util.c.
	bool is_script = script_language(artifacts, source->image);
	if (candidate->is_guess &&
	    !(is_script ? script_fit_of(artifacts->profile, source->path, &text).found :
			  declares_a_function(artifacts->profile, source->path, &text)))
		return error_create(ENOENT, NULL, "%s is another file", candidate->path);
	uint32_t last = last_line(artifacts, source->path);
	if (last > text.starts.count)
		return error_create(ESTALE, is_script ? "record again" : "rebuild and record again",
				    "%s is not the file that %s: it has no line %u",
				    candidate->path, is_script ? "ran" : "was compiled", last);
	struct error *stale = check_definitions(artifacts, source, candidate, &text) ?:
				      check_age(artifacts, source->image, candidate);
	if (stale && !artifacts->search->allows_newer)
		return stale;
	source->problem = stale;
	source->found = xstrdup(candidate->path);
	source->modified_ns = candidate->modified_ns;
	source->text = text;
	text = (struct source_text){ 0 };
	return NULL;
}

static struct error *check_size(const struct candidate *candidate)
{
	if (candidate->size <= SOURCE_MAX_BYTES)
		return NULL;
	return error_create(EFBIG, NULL, "%s is larger than %zu MiB", candidate->path,
			    SOURCE_MAX_BYTES >> 20);
}

static struct error *check_candidate(struct artifacts *artifacts, const struct candidate *candidate,
				     void *context)
{
	TRY(trust_check_source(artifacts, context, candidate));
	TRY(check_size(candidate));
	// Some files under /proc look empty, but never end.
	AUTO_BUFFER struct buffer bytes = { 0 };
	int result = candidate->size ? file_read_fd(candidate->fd, &bytes) : 0;
	if (result < 0)
		return error_create(-result, NULL, "cannot read %s: %m", candidate->path);
	TRY(accept(artifacts, context, candidate,
		   (struct span){ (uint8_t *)bytes.data, bytes.size }));
	inputs_add(candidate->fd);
	return NULL;
}

static struct error *unpack(struct artifacts *artifacts, struct source_artifact *source)
{
	AUTO_FREE char *name = artifacts_source_name(
		&artifacts->profile->images.items[source->image], source->path);
	struct candidate candidate = { source->path };
	struct span bytes;
	TRY(artifacts_unpack(artifacts, name, source->path, &bytes, &candidate.modified_ns));
	candidate.size = bytes.size;
	struct error *err = check_size(&candidate) ?: accept(artifacts, source, &candidate, bytes);
	free((void *)bytes.data);
	return err;
}

static struct error *find(struct artifacts *artifacts, struct source_artifact *source)
{
	bool is_script = script_language(artifacts, source->image);
	if (is_script && script_is_built_in(source->path))
		return error_create(
			ENODATA, NULL,
			"%s has no source file: it is built into the runtime, or was compiled from a string",
			source->path);
	struct error *err = unpack(artifacts, source);
	if (!err)
		return NULL;
	return is_script ? script_search(artifacts, source, err, check_candidate) :
			   artifacts_search(artifacts, source->path, NULL, err, check_candidate,
					    source);
}

const struct source_artifact *artifacts_source(struct artifacts *artifacts, uint32_t image,
					       const char *path)
{
	uint32_t *id = key_map_put(&artifacts->source_ids, (struct key){ image, (uintptr_t)path });
	if (*id)
		return artifacts->sources.items[*id - 1];
	struct source_artifact *source = xmalloc(sizeof(*source));
	*source = (struct source_artifact){ image, path };
	vector_push(&artifacts->sources, source);
	*id = artifacts->sources.count;
	struct error *err = find(artifacts, source);
	if (err)
		source->problem = err;
	return source;
}
