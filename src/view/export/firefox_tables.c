#include "view/export/firefox_tables.h"

#include "view/facts/origin.h"

#define RESOURCE_LIBRARY "1"

static const struct {
	const char *name, *colour;
} categories[] = {
	[FIREFOX_OTHER] = { "Other", "grey" }, // the viewer takes the grey one as its default
	[FIREFOX_PROGRAM] = { "Program", "yellow" },	 [FIREFOX_LIBRARY] = { "Library", "green" },
	[FIREFOX_GENERATED] = { "Generated", "purple" }, [FIREFOX_KERNEL] = { "Kernel", "orange" },
	[FIREFOX_WAITING] = { "Waiting", "lightblue" },
};

void firefox_put_categories(struct firefox_writer *w)
{
	firefox_column(w, "categories", i, ARRAY_LEN(categories)) {
		json_object(&w->json, NULL);
		json_text(&w->json, "name", categories[i].name);
		json_text(&w->json, "color", categories[i].colour);
		json_array(&w->json, "subcategories");
		json_text(&w->json, NULL, "Other");
		json_end(&w->json);
		json_end(&w->json);
	}
}

void firefox_open_table(struct firefox_writer *w, const char *name, size_t length)
{
	json_object(&w->json, name);
	json_uint(&w->json, "length", length);
}

static enum firefox_category category_of(const struct profile *profile,
					 const struct profile_function *function)
{
	static const enum firefox_category by_origin[] = {
		[ORIGIN_PROGRAM] = FIREFOX_PROGRAM,	[ORIGIN_LIBRARY] = FIREFOX_LIBRARY,
		[ORIGIN_GENERATED] = FIREFOX_GENERATED, [ORIGIN_KERNEL] = FIREFOX_KERNEL,
		[ORIGIN_NONE] = FIREFOX_OTHER,
	};
	if (function == &tracks_waiting)
		return FIREFOX_WAITING;
	return by_origin[origin_of(&profile->images.items[function->image])];
}

// Columns in which every row has the same `value`, a JSON literal. `names` has a space after each.
static void put_constants(struct firefox_writer *w, const char *names, const char *value,
			  size_t length)
{
	for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
		AUTO_FREE char *name = xstrndup(names, end - names);
		firefox_column(w, name, i, length)
			buffer_puts(json_next(&w->json, NULL), value);
	}
}

static void put_library(struct json *json, const struct profile_image *image, const char *arch)
{
	json_object(json, NULL);
	json_text(json, "name", image->label);
	json_text(json, "path", image->path);
	json_text(json, "debugName", image->name);
	json_text(json, "debugPath", image->path);
	json_text(json, "arch", arch);
	json_text(json, "breakpadId", "");
	json_text(json, "codeId",
		  image->build_id.size ? build_id_text(&image->build_id).hex : NULL);
	json_end(json);
}

// The images by id. Those without frames, as after a filter, are blank. The caller frees them.
static struct profile_image *used_images(const struct tracks *tracks)
{
	const struct profile *profile = tracks->profile;
	struct profile_image *images = xcalloc(profile->images.count, sizeof(*images));
	for (size_t id = 0; id < profile->images.count; id++)
		images[id] = (struct profile_image){ .path = "", .name = "", .label = "" };
	vector_for_each(function, &tracks->frames)
		images[(*function)->image] = profile->images.items[(*function)->image];
	return images;
}

// The names of the frames, then those of the images, then the files.
static void put_strings(struct firefox_writer *w, const struct profile_image *used,
			const struct string_set *files)
{
	size_t frames = w->tracks->frames.count, images = w->tracks->profile->images.count - 1;
	firefox_column(w, "stringArray", i, frames + images + files->strings.count) {
		if (i < frames)
			json_text(&w->json, NULL, w->tracks->frames.items[i]->name);
		else if (i < frames + images)
			json_text(&w->json, NULL, used[i - frames + 1].label);
		else
			json_text(&w->json, NULL, files->strings.items[i - frames - images]);
	}
}

static void put_resources_and_sources(struct firefox_writer *w, size_t files)
{
	size_t frames = w->tracks->frames.count, images = w->tracks->profile->images.count - 1;
	firefox_open_table(w, "resourceTable", images);
	firefox_column(w, "lib", i, images)
		json_uint(&w->json, NULL, i);
	firefox_column(w, "name", i, images)
		json_uint(&w->json, NULL, frames + i);
	put_constants(w, "type ", RESOURCE_LIBRARY, images);
	put_constants(w, "host ", "null", images);
	json_end(&w->json);

	firefox_open_table(w, "sources", files);
	firefox_column(w, "filename", i, files)
		json_uint(&w->json, NULL, frames + images + i);
	put_constants(w, "uuid ", "null", files);
	json_end(&w->json);

	firefox_open_table(w, "nativeSymbols", 0);
	put_constants(w, "libIndex address name functionSize ", "null", 0);
	json_end(&w->json);
}

static void put_functions(struct firefox_writer *w, struct string_set *files)
{
	const struct profile_function **functions = w->tracks->frames.items;
	size_t count = w->tracks->frames.count;
	firefox_open_table(w, "funcTable", count);
	firefox_column(w, "name", i, count)
		json_uint(&w->json, NULL, i);
	firefox_column(w, "resource", i, count)
		json_int(&w->json, NULL, (int64_t)functions[i]->image - 1);
	firefox_column(w, "source", i, count)
		firefox_put_row(&w->json, NULL, string_set_add(files, functions[i]->file));
	firefox_column(w, "lineNumber", i, count)
		firefox_put_row(&w->json, NULL, functions[i]->line ? functions[i]->line + 1 : 0);
	put_constants(w, "isJS relevantForJS ", "false", count);
	put_constants(w, "columnNumber ", "null", count);
	json_end(&w->json);
}

static void put_frames(struct firefox_writer *w)
{
	size_t count = w->tracks->frames.count;
	firefox_open_table(w, "frameTable", count);
	firefox_column(w, "func", i, count)
		json_uint(&w->json, NULL, i);
	firefox_column(w, "category", i, count)
		json_uint(&w->json, NULL,
			  category_of(w->tracks->profile, w->tracks->frames.items[i]));
	put_constants(w, "address ", "-1", count);
	put_constants(w, "subcategory inlineDepth innerWindowID ", "0", count);
	put_constants(w, "nativeSymbol line column ", "null", count);
	json_end(&w->json);
}

static void put_stacks(struct firefox_writer *w)
{
	const struct track_stack *stacks = w->tracks->stacks.items + 1;
	size_t count = w->tracks->stacks.count - 1;
	firefox_open_table(w, "stackTable", count);
	firefox_column(w, "prefix", i, count)
		firefox_put_row(&w->json, NULL, stacks[i].parent);
	firefox_column(w, "frame", i, count)
		json_uint(&w->json, NULL, stacks[i].frame);
	json_end(&w->json);
}

void firefox_put_tables(struct firefox_writer *w)
{
	const struct profile *profile = w->tracks->profile;
	AUTO_FREE struct profile_image *used = used_images(w->tracks);
	firefox_column(w, "libs", i, profile->images.count - 1)
		put_library(&w->json, &used[i + 1], profile->facts.meta.arch);

	AUTO(string_set_free) struct string_set files = { 0 };
	vector_for_each(function, &w->tracks->frames)
		string_set_add(&files, (*function)->file);
	json_object(&w->json, "shared");
	put_strings(w, used, &files);
	put_resources_and_sources(w, files.strings.count);
	put_functions(w, &files);
	put_frames(w);
	put_stacks(w);
	json_end(&w->json);
}
