// speedscope's JSON: a sampled profile for each thread, with its stacks in order and weighted as in
// a report.
#include "view/export/tracks.h"
#include "view/export/writer.h"
#include "view/facts/facts.h"

// Samples refer to stacks in random order, so the cache entry of a later sample is prefetched.
#define LOOKAHEAD 8

struct exporter {
	struct output *out;
	struct json json;
	struct tracks tracks;
	// The format repeats the whole stack in every sample, so the JSON of each stack is cached.
	struct buffer stack_text;
	struct cached_stack {
		size_t at, size; // in `stack_text`
	} * stacks;
};

static void exporter_free(struct exporter *e)
{
	tracks_free(&e->tracks);
	buffer_free(&e->stack_text);
	free(e->stacks);
}

static void put_stack(struct exporter *e, uint32_t stack)
{
	struct buffer *text = &e->stack_text;
	struct cached_stack *cached = &e->stacks[stack];
	if (!cached->size) {
		cached->at = text->size;
		const track_frames *frames = tracks_list_frames(&e->tracks, stack);
		struct json array = { text, .is_compact = true };
		json_array(&array, NULL);
		vector_for_each(frame, frames)
			json_uint(&array, NULL, *frame);
		json_end(&array);
		cached->size = text->size - cached->at;
	}
	buffer_put(json_next(&e->json, NULL), buffer_text(text) + cached->at, cached->size);
}

// Consecutive samples with the same stack are written as one.
static bool ends_run(const struct track_segments *segments, size_t i)
{
	return i + 1 == segments->count || segments->items[i + 1].stack != segments->items[i].stack;
}

static void put_samples(struct exporter *e, const struct track_segments *segments)
{
	json_array(&e->json, "samples");
	for (size_t i = 0; i < segments->count && output_drain(e->out); i++) {
		if (i + LOOKAHEAD < segments->count)
			__builtin_prefetch(&e->stacks[segments->items[i + LOOKAHEAD].stack]);
		if (ends_run(segments, i))
			put_stack(e, segments->items[i].stack);
	}
	json_end(&e->json);
}

static void put_weights(struct exporter *e, const struct track_segments *segments)
{
	json_array(&e->json, "weights");
	uint64_t weight = 0;
	for (size_t i = 0; i < segments->count && output_drain(e->out); i++) {
		weight += segments->items[i].weight;
		if (!ends_run(segments, i))
			continue;
		json_uint(&e->json, NULL, weight);
		weight = 0;
	}
	json_end(&e->json);
}

static void put_profile(struct exporter *e, const char *name, bool is_time, uint64_t weight,
			const struct track_segments *segments)
{
	json_object(&e->json, NULL);
	json_text(&e->json, "type", "sampled");
	json_text(&e->json, "name", name);
	json_text(&e->json, "unit", is_time ? "nanoseconds" : "none");
	json_uint(&e->json, "startValue", 0);
	json_uint(&e->json, "endValue", weight);
	put_samples(e, segments);
	put_weights(e, segments);
	json_end(&e->json);
}

static void put_thread(struct exporter *e, const struct track *track)
{
	const struct profile_task *task = track->task;
	bool is_time = tracks_weigh_time(&e->tracks);
	AUTO_BUFFER struct buffer name = { 0 };
	buffer_printf(&name, "%s %u", task->process_comm, task->pid);
	if (task->tid != task->pid)
		buffer_printf(&name, ", thread %s %u", task->comm, task->tid);
	if (!is_time) // the format has no name for other units
		buffer_printf(&name, " (%s)", e->tracks.profile->facts.measure.unit_name);
	put_profile(e, buffer_text(&name), is_time, track->weight,
		    tracks_segments(&e->tracks, track));
}

static void put_frames(struct exporter *e)
{
	const struct profile_image *images = e->tracks.profile->images.items;
	json_array(&e->json, "frames");
	for (size_t i = 0; i < e->tracks.frames.count && output_drain(e->out); i++) {
		const struct profile_function *function = e->tracks.frames.items[i];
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

// The title is the only place for what was measured and missed.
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

static size_t heaviest_thread(const struct tracks *tracks)
{
	size_t heaviest = 0;
	for (size_t i = 1; i < tracks->threads.count; i++) {
		if (tracks->threads.items[i].weight > tracks->threads.items[heaviest].weight)
			heaviest = i;
	}
	return heaviest;
}

struct error *speedscope_write(struct output *out, const struct profile *profile,
			       struct buffer *notes)
{
	AUTO(exporter_free)
	struct exporter e = { out, json_start(&out->text, JSON_COMPACT), tracks_of(profile) };
	e.stacks = xcalloc(e.tracks.stacks.count, sizeof(*e.stacks));

	json_text(&e.json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_text(&e.json, "exporter", "sonde");
	put_title(&e.json, &profile->facts);
	json_uint(&e.json, "activeProfileIndex", heaviest_thread(&e.tracks));
	json_object(&e.json, "shared");
	put_frames(&e);
	json_end(&e.json);

	json_array(&e.json, "profiles");
	for (size_t i = 0; i < e.tracks.threads.count && output_drain(out); i++)
		put_thread(&e, &e.tracks.threads.items[i]);
	if (!e.tracks.threads.count) // the viewer needs at least one profile
		put_profile(&e, "no samples", false, 0, &(struct track_segments){ 0 });
	json_end(&e.json);
	json_finish(&e.json);
	tracks_put_axis_note(notes, &profile->facts);
	return NULL;
}
