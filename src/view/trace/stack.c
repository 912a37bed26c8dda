#include "view/trace/stack.h"

#include <inttypes.h>

#include "base/escape.h"
#include "capture/folding.h"
#include "image/demangle.h"

#define MAX_CACHED_TEXT MIB(8)
#define INDENT 39 // perf's
#define NARROW_INDENT 12
#define NARROW_SCREEN 140

// One level of inlining at an address.
struct level {
	uint64_t address; // 0 in a script
	const struct capture_place *place; // zeroed if the frame has none
	const char *path; // of the image
	const char *language; // of a script, or "go"; NULL for other native code
	const char *name; // demangled; NULL if there is none
	uint64_t start; // of the real function
};

void trace_stacks_deinit(struct trace_stacks *stacks)
{
	vector_free(&stacks->nameless);
	vector_free(&stacks->cache);
	buffer_free(&stacks->text);
}

static void put_indent(struct buffer *out, const struct screen *screen)
{
	text_pad(out, screen->width < NARROW_SCREEN ? NARROW_INDENT : INDENT);
}

// A script has no image to tell where its code is from, so the file is given in full.
static void put_script_text(struct buffer *out, const struct screen *screen,
			    const struct level *level)
{
	put_indent(out, screen);
	escape_text(out, level->name ?: "[unknown]");
	if (level->place->file) {
		buffer_putc(out, ' ');
		escape_text(out, level->place->file);
		if (level->place->line)
			buffer_printf(out, ":%u", level->place->line);
	}
	buffer_putc(out, '\n');
}

static void put_text(struct buffer *out, const struct screen *screen, const struct level *level)
{
	put_indent(out, screen);
	if (!level->name) {
		buffer_printf(out, "[0x%" PRIx64 "]", level->address);
	} else {
		escape_text(out, level->name);
		if (!level->place->outer)
			buffer_printf(out, "+0x%" PRIx64, level->address - level->start);
	}
	text_style(out, screen, STYLE_FAINT);
	buffer_puts(out, " (");
	escape_text(out, level->place->outer ? "inlined" : level->path);
	buffer_putc(out, ')');
	text_style(out, screen, NULL);
	if (level->place->file && level->place->line) {
		buffer_putc(out, ' ');
		escape_text(out, base_name(level->place->file));
		buffer_printf(out, ":%u", level->place->line);
	}
	buffer_putc(out, '\n');
}

// Code without a name is called IMAGE+0xSTART, as it does in a report.
static void put_json(struct buffer *out, const struct level *level)
{
	const char *image = level->path[0] == '[' ? level->path : base_name(level->path);
	AUTO_FREE char *fallback = xasprintf("%s+0x%" PRIx64, image, level->start);
	struct json json = json_start(out, JSON_SPACED);
	json_text(&json, "symbol", level->name ?: fallback);
	json_text(&json, "image", image);
	json_uint(&json, "offset", level->address - level->start);
	json_text(&json, "path", level->path);
	json_address(&json, "address", level->address);
	json_text(&json, "file", level->place->file);
	json_uint(&json, "line", level->place->line);
	json_bool(&json, "inlined", level->place->outer);
	json_text(&json, "language", level->language);
	json_end(&json);
}

static uint64_t start_of(const struct capture *capture, const struct capture_place *place)
{
	while (place->outer)
		place = &capture->places.items[place->outer];
	return capture->functions.items[place->function].start;
}

static void lay_out(struct trace_stacks *stacks, const struct capture *capture,
		    const struct capture_frame *frame, const struct capture_place *place)
{
	const struct capture_image *image = &capture->images.items[frame->image];
	const struct capture_function *function = &capture->functions.items[place->function];
	const char *name = function->name, *language = image->language ?: function->language;
	AUTO_FREE char *readable = name && !language ? demangle(name) : NULL;
	bool is_script = image->kind == CAPTURE_IMAGE_SCRIPT;
	uint64_t address = is_script ? 0 : frame->address;
	struct level level = {
		.address = address,
		.place = place,
		.path = image->path,
		.language = language,
		.name = name && *name ? readable ?: name : NULL,
		.start = place->function ? start_of(capture, place) : address,
	};
	if (stacks->style->json)
		put_json(&stacks->text, &level);
	else if (is_script)
		put_script_text(&stacks->text, &stacks->style->screen, &level);
	else
		put_text(&stacks->text, &stacks->style->screen, &level);
	vector_resize(&stacks->nameless, capture->images.count);
	stacks->nameless.items[frame->image] |= !level.name;
}

static void put_level(struct trace_stacks *stacks, struct buffer *out,
		      const struct capture *capture, uint32_t frame, uint32_t place)
{
	if (unlikely(stacks->text.size > MAX_CACHED_TEXT))
		stacks->text.size = stacks->cache.count = 0;
	size_t index = place ? 2 * (size_t)place : 2 * (size_t)frame + 1;
	struct trace_cached_frame *cached = vector_slot(&stacks->cache, index);
	if (unlikely(!cached->size)) {
		cached->start = stacks->text.size;
		lay_out(stacks, capture, &capture->frames.items[frame],
			&capture->places.items[place]);
		cached->size = stacks->text.size - cached->start;
	}
	buffer_put(out, stacks->text.data + cached->start, cached->size);
}

// `json` is NULL for text.
static inline bool put_stack(struct trace_stacks *stacks, struct buffer *out, struct json *json,
			     const struct capture *capture, uint32_t stack)
{
	const struct trace_style *style = stacks->style;
	size_t shown = 0;
	bool folds = !style->all_frames && capture_stack_folds(capture, stack);
	for (; stack >= CAPTURE_ROOT_LIMIT; stack = capture->stacks.items[stack].parent) {
		uint32_t frame = capture->stacks.items[stack].frame;
		if (folds && capture_frame_role(capture, frame) == FRAME_RUNTIME)
			continue;
		uint32_t place = capture->frames.items[frame].place;
		do {
			if (shown++ == style->max_stack)
				return true;
			if (json)
				json_next(json, NULL);
			put_level(stacks, out, capture, frame, place);
			place = capture->places.items[place].outer;
		} while (place);
	}
	if (stack == CAPTURE_ROOT_TRUNCATED && !json && style->max_stack) {
		put_indent(out, &style->screen);
		text_put_styled(out, &style->screen, STYLE_WARM, 0, "[truncated]");
		buffer_putc(out, '\n');
	}
	return stack == CAPTURE_ROOT_TRUNCATED;
}

void trace_stacks_put_text(struct trace_stacks *stacks, struct buffer *out,
			   const struct capture *capture, uint32_t stack)
{
	put_stack(stacks, out, NULL, capture, stack);
}

bool trace_stacks_put_json(struct trace_stacks *stacks, struct json *json,
			   const struct capture *capture, uint32_t stack)
{
	return put_stack(stacks, json->out, json, capture, stack);
}
