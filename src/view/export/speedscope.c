#include "view/export/speedscope.h"

#include "base/escape.h"
#include "view/export/lanes.h"
#include "view/facts/facts.h"

// The format spells out every sample's stack, so the text of each is made only once.
struct spellings {
	struct buffer text;
	struct spelling {
		size_t at, size;
	} * of_stack;
	VECTOR(uint32_t) frames;
};

static void spellings_free(struct spellings *spellings)
{
	buffer_free(&spellings->text);
	free(spellings->of_stack);
	vector_free(&spellings->frames);
}

static void put_stack(struct buffer *out, struct spellings *spellings, const struct lanes *lanes,
		      uint32_t stack)
{
	struct buffer *text = &spellings->text;
	struct spelling *spelling = &spellings->of_stack[stack];
	if (!spelling->size) {
		spelling->at = text->size;
		vector_resize(&spellings->frames, lanes->stacks.items[stack].depth);
		lanes_unfold(lanes, stack, spellings->frames.items);
		vector_for_each(frame, &spellings->frames) {
			buffer_putc(text, text->size == spelling->at ? '[' : ',');
			buffer_put_decimal(text, *frame);
		}
		buffer_putc(text, ']');
		spelling->size = text->size - spelling->at;
	}
	buffer_put(out, buffer_text(text) + spelling->at, spelling->size);
}

// Neighbours with one stack are written as one sample.
static bool ends_stretch(const struct steps *steps, size_t i)
{
	return i + 1 == steps->count || steps->items[i + 1].stack != steps->items[i].stack;
}

static void put_samples(struct output *out, struct spellings *spellings, const struct lanes *lanes,
			const struct steps *steps)
{
	buffer_puts(&out->text, ",\n\"samples\":[");
	for (size_t i = 0; i < steps->count && output_drain(out); i++) {
		if (!ends_stretch(steps, i))
			continue;
		put_stack(&out->text, spellings, lanes, steps->items[i].stack);
		buffer_putc(&out->text, i + 1 < steps->count ? ',' : ']');
	}
}

static void put_weights(struct output *out, const struct steps *steps)
{
	buffer_puts(&out->text, ",\n\"weights\":[");
	uint64_t weight = 0;
	for (size_t i = 0; i < steps->count && output_drain(out); i++) {
		weight += steps->items[i].weight;
		if (!ends_stretch(steps, i))
			continue;
		buffer_put_decimal(&out->text, weight);
		buffer_putc(&out->text, i + 1 < steps->count ? ',' : ']');
		weight = 0;
	}
}

static void open_profile(struct buffer *out, const char *name, bool is_time, uint64_t weight)
{
	struct fields fields = { out, FIELDS_JSON };
	buffer_puts(out, "\n{");
	fields_text(&fields, "type", "sampled");
	fields_text(&fields, "name", name);
	fields_text(&fields, "unit", is_time ? "nanoseconds" : "none");
	fields_number(&fields, "startValue", 0);
	fields_number(&fields, "endValue", weight);
}

static void put_thread(struct output *out, struct spellings *spellings, struct lanes *lanes,
		       const struct lane *lane)
{
	const struct profile_task *task = lane->task;
	AUTO_BUFFER struct buffer name = { 0 };
	buffer_printf(&name, "%s %u", task->process_comm, task->pid);
	if (task->tid != task->pid)
		buffer_printf(&name, ", thread %s %u", task->comm, task->tid);
	if (!lanes_weigh_time(lanes)) // the format has no word for other units
		buffer_printf(&name, " (%s)", lanes->profile->facts.measure.unit_name);
	open_profile(&out->text, buffer_text(&name), lanes_weigh_time(lanes), lane->weight);
	const struct steps *steps = lanes_steps(lanes, lane);
	put_samples(out, spellings, lanes, steps);
	put_weights(out, steps);
	buffer_putc(&out->text, '}');
}

static void put_frames(struct output *out, const struct lanes *lanes)
{
	for (size_t i = 0; i < lanes->frames.count && output_drain(out); i++) {
		const struct profile_function *function = lanes->frames.items[i];
		struct fields fields = { &out->text, FIELDS_JSON };
		buffer_puts(&out->text, i ? ",\n{" : "\n{");
		fields_text(&fields, "name", function->name);
		if (function->file || function->image)
			fields_text(&fields, "file",
				    function->file ?:
					    lanes->profile->images.items[function->image].path);
		if (function->file && function->line)
			fields_number(&fields, "line", function->line);
		buffer_putc(&out->text, '}');
	}
}

// The title is the only room for what was measured and missed.
static void put_title(struct fields *fields, const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer title = { 0 }, missed = { 0 };
	buffer_printf(&title, "%s: ", facts->meta.command);
	facts_put_measured(&title, facts);
	if (facts_put_missed(&missed, facts))
		buffer_printf(&title, "; missed: %s", buffer_text(&missed));
	if (facts->damage.count)
		buffer_puts(&title, "; cut short");
	fields_text(fields, "name", buffer_text(&title));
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
	AUTO(lanes_free) struct lanes lanes = lanes_of(profile);
	AUTO(spellings_free) struct spellings spellings = { 0 };
	spellings.of_stack = xcalloc(lanes.stacks.count, sizeof(*spellings.of_stack));

	struct fields fields = { &out->text, FIELDS_JSON };
	buffer_putc(&out->text, '{');
	fields_text(&fields, "$schema", "https://www.speedscope.app/file-format-schema.json");
	fields_text(&fields, "exporter", "sonde");
	put_title(&fields, &profile->facts);
	fields_number(&fields, "activeProfileIndex", heaviest_thread(&lanes));
	buffer_puts(&out->text, ",\n\"shared\":{\"frames\":[");
	put_frames(out, &lanes);
	buffer_puts(&out->text, "]},\n\"profiles\":[");
	for (size_t i = 0; i < lanes.threads.count && output_drain(out); i++) {
		buffer_puts(&out->text, i ? "," : "");
		put_thread(out, &spellings, &lanes, &lanes.threads.items[i]);
	}
	if (!lanes.threads.count) { // the viewer needs one
		open_profile(&out->text, "no samples", false, 0);
		buffer_puts(&out->text, ",\"samples\":[],\"weights\":[]}");
	}
	buffer_puts(&out->text, "]}\n");
	lanes_put_caveat(remark, &profile->facts);
	return NULL;
}
