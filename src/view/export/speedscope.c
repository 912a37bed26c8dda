#include "view/export/speedscope.h"

#include "view/export/tracks.h"
#include "view/facts/facts.h"

struct exporter {
	struct output *out;
	struct json json;
	struct lanes lanes;
	// The format repeats the whole stack in every sample, so the JSON of each stack is cached.
	struct buffer stack_text;
	struct cached_stack {
		size_t at, size; // in `stack_text`
	} * stacks;
	VECTOR(uint32_t) frames; // scratch
};

static void exporter_free(struct exporter *e)
{
	lanes_free(&e->lanes);
	buffer_free(&e->stack_text);
	free(e->stacks);
	vector_free(&e->frames);
}

static void put_stack(struct exporter *e, uint32_t stack)
{
	struct buffer *text = &e->stack_text;
	struct cached_stack *cached = &e->stacks[stack];
	if (!cached->size) {
		cached->at = text->size;
		vector_resize(&e->frames, e->lanes.stacks.items[stack].depth);
		lanes_unfold(&e->lanes, stack, e->frames.items);
		struct json array = { text, .is_compact = true };
		json_array(&array, NULL);
		vector_for_each(frame, &e->frames)
			json_uint(&array, NULL, *frame);
		json_end(&array);
		cached->size = text->size - cached->at;
	}
	buffer_put(json_next(&e->json, NULL), buffer_text(text) + cached->at, cached->size);
}

// Neighbours with one stack are written as one sample.
static bool ends_stretch(const struct steps *steps, size_t i)
{
	return i + 1 == steps->count || steps->items[i + 1].stack != steps->items[i].stack;
}

static void put_samples(struct exporter *e, const struct steps *steps)
{
	json_array(&e->json, "samples");
	for (size_t i = 0; i < steps->count && output_drain(e->out); i++) {
		if (ends_stretch(steps, i))
			put_stack(e, steps->items[i].stack);
	}
	json_end(&e->json);
}

static void put_weights(struct exporter *e, const struct steps *steps)
{
	json_array(&e->json, "weights");
	uint64_t weight = 0;
	for (size_t i = 0; i < steps->count && output_drain(e->out); i++) {
		weight += steps->items[i].weight;
		if (!ends_stretch(steps, i))
			continue;
		json_uint(&e->json, NULL, weight);
		weight = 0;
	}
	json_end(&e->json);
}

static void put_profile(struct exporter *e, const char *name, bool is_time, uint64_t weight,
			const struct steps *steps)
{
	json_object(&e->json, NULL);
	json_text(&e->json, "type", "sampled");
	json_text(&e->json, "name", name);
	json_text(&e->json, "unit", is_time ? "nanoseconds" : "none");
	json_uint(&e->json, "startValue", 0);
	json_uint(&e->json, "endValue", weight);
	put_samples(e, steps);
	put_weights(e, steps);
	json_end(&e->json);
}

static void put_thread(struct exporter *e, const struct lane *lane)
{
	const struct profile_task *task = lane->task;
	bool is_time = lanes_weigh_time(&e->lanes);
	AUTO_BUFFER struct buffer name = { 0 };
	buffer_printf(&name, "%s %u", task->process_comm, task->pid);
	if (task->tid != task->pid)
		buffer_printf(&name, ", thread %s %u", task->comm, task->tid);
	if (!is_time) // the format has no name for other units
		buffer_printf(&name, " (%s)", e->lanes.profile->facts.measure.unit_name);
	put_profile(e, buffer_text(&name), is_time, lane->weight, lanes_steps(&e->lanes, lane));
}

static void put_frames(struct exporter *e)
{
	const struct profile_image *images = e->lanes.profile->images.items;
	json_array(&e->json, "frames");
	for (size_t i = 0; i < e->lanes.frames.count && output_drain(e->out); i++) {
		const struct profile_function *function = e->lanes.frames.items[i];
		json_object(&e->json, NULL);
		json_text(&e->json, "name", function->name);
		if (function->file || function->image)
			json_text(&e->json, "file", function->file ?: images[function->image].path);
		if (function->file && function->line)
			json_uint(&e->json, "line", function->line);
		json_end(&e->json);
	}
	json_end(&e->json);
}

// The title is the only room for what was measured and missed.
static void put_title(struct json *json, const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer title = { 0 }, missed = { 0 };
	buffer_printf(&title, "%s: ", facts->meta.command);
	facts_put_measured(&title, facts);
	if (facts_put_missed(&missed, facts))
		buffer_printf(&title, "; missed: %s", buffer_text(&missed));
	if (facts->damage.count)
		buffer_puts(&title, "; cut short");
	json_text(json, "name", buffer_text(&title));
}

static size_t heaviest_thread(const struct lanes *lanes)
{
	size_t heaviest = 0;
	for (size_t i = 1; i < lanes->threads.count; i++) {
		if (lanes->threads.items[i].weight > lanes->threads.items[heaviest].weight)
			heaviest = i;
	}
	return heaviest;
}

struct error *speedscope_write(struct output *out, const struct profile *profile,
			       struct buffer *remark)
{
	AUTO(exporter_free)
	struct exporter e = { out, json_start(&out->text, JSON_COMPACT), lanes_of(profile) };
	e.stacks = xcalloc(e.lanes.stacks.count, sizeof(*e.stacks));

	json_text(&e.json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_text(&e.json, "exporter", "sonde");
	put_title(&e.json, &profile->facts);
	json_uint(&e.json, "activeProfileIndex", heaviest_thread(&e.lanes));
	json_object(&e.json, "shared");
	put_frames(&e);
	json_end(&e.json);

	json_array(&e.json, "profiles");
	for (size_t i = 0; i < e.lanes.threads.count && output_drain(out); i++)
		put_thread(&e, &e.lanes.threads.items[i]);
	if (!e.lanes.threads.count) // the viewer needs at least one profile
		put_profile(&e, "no samples", false, 0, &(struct steps){ 0 });
	json_end(&e.json);
	json_finish(&e.json);
	lanes_put_caveat(remark, &profile->facts);
	return NULL;
}
