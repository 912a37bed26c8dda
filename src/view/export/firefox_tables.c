#include "view/export/firefox_tables.h"

#include "base/escape.h"
#include "view/export/firefox_json.h"
#include "view/facts/origin.h"
#include "view/text/fields.h"

#define RESOURCE_LIBRARY "1"

static const struct {
	const char *name, *colour;
} categories[] = {
	[FIREFOX_OTHER] = { "Other", "grey" }, // the viewer takes the grey one as its default
	[FIREFOX_PROGRAM] = { "Program", "yellow" },	 [FIREFOX_LIBRARY] = { "Library", "green" },
	[FIREFOX_GENERATED] = { "Generated", "purple" }, [FIREFOX_KERNEL] = { "Kernel", "orange" },
	[FIREFOX_WAITING] = { "Waiting", "lightblue" },
};

void firefox_put_categories(struct output *out)
{
	firefox_column(out, "categories", i, ARRAY_LEN(categories))
		buffer_printf(&out->text,
			      "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			      categories[i].name, categories[i].colour);
}

static enum firefox_category category_of(const struct profile *profile,
					 const struct profile_function *function)
{
	static const enum firefox_category by_origin[] = {
		[ORIGIN_PROGRAM] = FIREFOX_PROGRAM,	[ORIGIN_LIBRARY] = FIREFOX_LIBRARY,
		[ORIGIN_GENERATED] = FIREFOX_GENERATED, [ORIGIN_KERNEL] = FIREFOX_KERNEL,
		[ORIGIN_NONE] = FIREFOX_OTHER,
	};
	if (function == &lanes_waiting)
		return FIREFOX_WAITING;
	return by_origin[origin_of(&profile->images.items[function->image])];
}

// For columns that have nothing to tell. `names` has a space after each.
static void put_constants(struct output *out, const char *names, const char *value, size_t length)
{
	for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
		buffer_printf(&out->text, ",\n\"%.*s\":[", (int)(end - names), names);
		for (size_t i = 0; firefox_next_row(out, i, length); i++)
			buffer_puts(&out->text, value);
	}
}

static void put_library(struct buffer *out, const struct profile_image *image, const char *arch)
{
	struct fields fields = { out, FIELDS_JSON };
	buffer_putc(out, '{');
	fields_text(&fields, "name", image->label);
	fields_text(&fields, "path", image->path);
	fields_text(&fields, "debugName", image->name);
	fields_text(&fields, "debugPath", image->path);
	fields_text(&fields, "arch", arch);
	fields_text(&fields, "breakpadId", "");
	fields_text(&fields, "codeId",
		    image->build_id.size ? build_id_text(&image->build_id).hex : NULL);
	buffer_putc(out, '}');
}

// By id. One that no frame is in, as after a filter, keeps its place and nothing else.
static struct profile_image *used_images(const struct lanes *lanes)
{
	const struct profile *profile = lanes->profile;
	struct profile_image *images = xcalloc(profile->images.count, sizeof(*images));
	for (size_t id = 0; id < profile->images.count; id++)
		images[id] = (struct profile_image){ .path = "", .name = "", .label = "" };
	vector_for_each(function, &lanes->frames)
		images[(*function)->image] = profile->images.items[(*function)->image];
	return images;
}

// The names of the frames, then those of the images, then the files.
static void put_strings(struct output *out, const struct lanes *lanes,
			const struct profile_image *used, const struct string_set *files)
{
	size_t frames = lanes->frames.count, images = lanes->profile->images.count - 1;
	buffer_puts(&out->text, "\"stringArray\":[");
	for (size_t i = 0; firefox_next_row(out, i, frames + images + files->strings.count); i++) {
		if (i < frames)
			escape_json(&out->text, lanes->frames.items[i]->name);
		else if (i < frames + images)
			escape_json(&out->text, used[i - frames + 1].label);
		else
			escape_json(&out->text, files->strings.items[i - frames - images]);
	}
}

static void put_origins(struct output *out, const struct lanes *lanes, size_t files)
{
	size_t frames = lanes->frames.count, images = lanes->profile->images.count - 1;
	firefox_open_table(out, "resourceTable", images);
	firefox_column(out, "lib", i, images)
		buffer_put_decimal(&out->text, i);
	firefox_column(out, "name", i, images)
		buffer_put_decimal(&out->text, frames + i);
	put_constants(out, "type ", RESOURCE_LIBRARY, images);
	put_constants(out, "host ", "null", images);
	buffer_putc(&out->text, '}');

	firefox_open_table(out, "sources", files);
	firefox_column(out, "filename", i, files)
		buffer_put_decimal(&out->text, frames + images + i);
	put_constants(out, "uuid ", "null", files);
	buffer_putc(&out->text, '}');

	firefox_open_table(out, "nativeSymbols", 0);
	put_constants(out, "libIndex address name functionSize ", "null", 0);
	buffer_putc(&out->text, '}');
}

static void put_functions(struct output *out, const struct lanes *lanes, struct string_set *files)
{
	const struct profile_function **functions = lanes->frames.items;
	size_t count = lanes->frames.count;
	firefox_open_table(out, "funcTable", count);
	firefox_column(out, "name", i, count)
		buffer_put_decimal(&out->text, i);
	firefox_column(out, "resource", i, count)
		buffer_put_signed(&out->text, (int64_t)functions[i]->image - 1);
	firefox_column(out, "source", i, count)
		firefox_put_row(&out->text, string_set_add(files, functions[i]->file));
	firefox_column(out, "lineNumber", i, count)
		firefox_put_row(&out->text, functions[i]->line ? functions[i]->line + 1 : 0);
	put_constants(out, "isJS relevantForJS ", "false", count);
	put_constants(out, "columnNumber ", "null", count);
	buffer_putc(&out->text, '}');
}

static void put_frames(struct output *out, const struct lanes *lanes)
{
	size_t count = lanes->frames.count;
	firefox_open_table(out, "frameTable", count);
	firefox_column(out, "func", i, count)
		buffer_put_decimal(&out->text, i);
	firefox_column(out, "category", i, count)
		buffer_put_decimal(&out->text, category_of(lanes->profile, lanes->frames.items[i]));
	put_constants(out, "address ", "-1", count);
	put_constants(out, "subcategory inlineDepth innerWindowID ", "0", count);
	put_constants(out, "nativeSymbol line column ", "null", count);
	buffer_putc(&out->text, '}');
}

static void put_stacks(struct output *out, const struct lanes *lanes)
{
	const struct lane_stack *stacks = lanes->stacks.items + 1;
	size_t count = lanes->stacks.count - 1;
	firefox_open_table(out, "stackTable", count);
	firefox_column(out, "prefix", i, count)
		firefox_put_row(&out->text, stacks[i].parent);
	firefox_column(out, "frame", i, count)
		buffer_put_decimal(&out->text, stacks[i].frame);
	buffer_putc(&out->text, '}');
}

void firefox_put_tables(struct output *out, const struct lanes *lanes)
{
	const struct profile *profile = lanes->profile;
	AUTO_FREE struct profile_image *used = used_images(lanes);
	firefox_column(out, "libs", i, profile->images.count - 1)
		put_library(&out->text, &used[i + 1], profile->facts.meta.arch);

	AUTO(string_set_free) struct string_set files = { 0 };
	vector_for_each(function, &lanes->frames)
		string_set_add(&files, (*function)->file);
	buffer_puts(&out->text, ",\n\"shared\":{");
	put_strings(out, lanes, used, &files);
	put_origins(out, lanes, files.strings.count);
	put_functions(out, lanes, &files);
	put_frames(out, lanes);
	put_stacks(out, lanes);
	buffer_putc(&out->text, '}');
}
