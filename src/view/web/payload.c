#include "view/web/payload.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/function_name.h"
#include "profile/functions.h"
#include "view/facts/facts.h"

// Until subset_number(), `number` holds marks.
static void subset_init(struct subset *subset, size_t count, size_t always_kept)
{
	subset->number = xcalloc(count, sizeof(*subset->number));
	for (size_t id = 0; id < always_kept; id++)
		subset->number[id] = true;
}

static void subset_number(struct subset *subset, size_t count)
{
	for (size_t id = 0; id < count; id++) {
		if (!subset->number[id])
			continue;
		subset->number[id] = subset->ids.count;
		vector_push(&subset->ids, id);
	}
}

static void choose_code(struct payload *p)
{
	const struct profile *profile = p->profile;
	subset_init(&p->stacks, profile->stacks.count, CAPTURE_ROOT_LIMIT);
	subset_init(&p->places, profile->places.count, 1);
	subset_init(&p->functions, profile->functions.count, PROFILE_TRUNCATED + 1);
	uint32_t *stacks = p->stacks.number, *places = p->places.number;
	vector_for_each(entry, &profile->entries)
		stacks[entry->stack] = true;
	vector_for_each(cost, &profile->exact.costs)
		places[cost->place] = true;
	vector_for_each(arc, &profile->exact.arcs)
		places[arc->site] = places[arc->callee] = true;
	for (size_t id = profile->stacks.count; --id;) {
		stacks[profile->stacks.items[id].parent] |= stacks[id];
		places[profile->stacks.items[id].place] |= stacks[id];
	}
	for (size_t id = profile->places.count; --id;) {
		places[profile->places.items[id].outer] |= places[id];
		p->functions.number[profile->places.items[id].function] |= places[id];
	}
	subset_number(&p->stacks, profile->stacks.count);
	subset_number(&p->places, profile->places.count);
	subset_number(&p->functions, profile->functions.count);
	vector_for_each(id, &p->places.ids)
		payload_file(p, profile->places.items[*id].file);
}

// As in `report --by thread`, a thread stays one when it is renamed, but not over an exec.
static void choose_threads(struct payload *p)
{
	AUTO(key_map_free) struct key_map known = { 0 };
	p->thread_of_task = xcalloc(p->profile->tasks.count, sizeof(*p->thread_of_task));
	vector_resize(&p->threads, 1);
	vector_for_each(entry, &p->profile->entries) {
		const struct profile_task *task = &p->profile->tasks.items[entry->task];
		uint32_t *thread =
			key_map_put(&known, (struct key){ task->pid, task->tid,
							  (uintptr_t)task->process_comm });
		if (!*thread) {
			*thread = p->threads.count;
			vector_push(&p->threads, 0);
		}
		p->threads.items[*thread] = MAX(p->threads.items[*thread], entry->task);
		p->thread_of_task[entry->task] = *thread;
	}
}

static void payload_deinit(struct payload *p)
{
	struct subset *subsets[] = { &p->stacks, &p->places, &p->functions };
	array_for_each(subset, subsets) {
		free((*subset)->number);
		vector_free(&(*subset)->ids);
	}
	free(p->thread_of_task);
	vector_free(&p->threads);
	string_set_free(&p->files);
}

uint32_t payload_file(struct payload *payload, const char *path)
{
	if (!path)
		return 0;
	AUTO_BUFFER struct buffer plain = { 0 }, confined = { 0 };
	source_put_confined_path(&confined, path);
	buffer_printf(&plain, "%s%s", path[0] == '/' ? "/" : "", buffer_text(&confined));
	return string_set_add(&payload->files, buffer_text(&plain));
}

// A browser would hide control characters, and obey direction overrides.
void payload_put_text(struct buffer *out, const char *text)
{
	AUTO_BUFFER struct buffer shown = { 0 };
	escape_text(&shown, text);
	escape_json(out, buffer_text(&shown));
}

static void put_member(struct buffer *out, const char *key, const char *text)
{
	buffer_printf(next_item(out), "\"%s\":", key);
	payload_put_text(out, text);
}

void payload_put_function(struct buffer *out, const char *name, const char *image_label,
			  enum origin origin)
{
	static const char *const origins[] = {
		[ORIGIN_PROGRAM] = "program", [ORIGIN_LIBRARY] = "library",
		[ORIGIN_KERNEL] = "kernel",   [ORIGIN_GENERATED] = "generated",
		[ORIGIN_NONE] = "none",
	};
	AUTO_BUFFER struct buffer brief = { 0 };
	name_collapse(&brief, name, "<(", NULL);
	buffer_putc(next_item(out), '{');
	put_member(out, "name", name);
	if (brief.size && !string_equal(buffer_text(&brief), name))
		put_member(out, "short", brief.data);
	put_member(out, "image", image_label);
	put_member(out, "origin", origins[origin]);
	buffer_putc(out, '}');
}

static void put_measure(struct buffer *out, const struct measure *measure)
{
	const struct measure_form *form = measure->form;
	struct fields fields = { out, FIELDS_JSON };
	buffer_puts(out, ",\"measure\":{");
	fields_text(&fields, "item", measure->item);
	fields_text(&fields, "items", phrase_plural(measure->item).text);
	fields_text(&fields, "heading",
		    form->has_calls  ? "Calls" :
		    form->has_counts ? "Count" :
				       measure->heading);
	fields_flag(&fields, "isTime", measure_is_time(measure));
	fields_flag(&fields, "hasTimes", form->has_times);
	fields_flag(&fields, "hasCalls", form->has_calls);
	fields_flag(&fields, "hasSyscalls", form->has_syscalls);
	buffer_putc(out, '}');
}

static void put_facts(struct buffer *out, const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer measured = { 0 }, missed = { 0 }, others = { 0 }, stops = { 0 };
	facts_put_measured(&measured, facts);
	buffer_printf(&measured, " (%s engine).", facts->meta.engine);
	facts_put_missed(&missed, facts);
	put_member(out, "command", facts->meta.command);
	put_member(out, "measured", buffer_text(&measured));
	put_member(out, "missed", buffer_text(&missed));
	put_measure(out, &facts->measure);
	buffer_printf(out, ",\"duration\":%" PRIu64 ",\"notes\":[", facts->totals.duration_ns);
	vector_for_each(damage, &facts->damage)
		payload_put_text(next_item(out), (*damage)->cause);
	if (facts_put_other_events(&others, facts))
		payload_put_text(next_item(out), buffer_text(&others));
	vector_for_each(note, &facts->notes)
		payload_put_text(next_item(out), *note);
	if (facts_put_stops(&stops, facts))
		payload_put_text(next_item(out), buffer_text(&stops));
	buffer_putc(out, ']');
}

static void put_functions(struct buffer *out, const struct payload *p)
{
	buffer_puts(out, ",\"functions\":[");
	vector_for_each(id, &p->functions.ids) {
		const struct profile_function *function = &p->profile->functions.items[*id];
		const struct profile_image *image = &p->profile->images.items[function->image];
		AUTO_FREE char *qualified =
			function->qualifier ?
				xasprintf("%s [%s]", function->name, function->qualifier) :
				NULL;
		payload_put_function(out, qualified ?: function->name, image->label,
				     origin_of(image));
	}
	buffer_putc(out, ']');
}

static void put_threads(struct buffer *out, const struct payload *p)
{
	buffer_puts(out, ",\"threads\":[");
	vector_for_each(id, &p->threads) {
		const struct profile_task *task = &p->profile->tasks.items[*id];
		buffer_printf(next_item(out), "{\"pid\":%u,\"tid\":%u", task->pid, task->tid);
		put_member(out, "name", task->comm);
		put_member(out, "process", task->process_comm);
		buffer_putc(out, '}');
	}
	buffer_putc(out, ']');
}

static void put_about(struct buffer *out, struct payload *p)
{
	buffer_putc(out, '{');
	put_facts(out, &p->profile->facts);
	put_functions(out, p);
	put_threads(out, p);
	if (p->page->diff) {
		buffer_puts(out, ",\"difference\":");
		payload_put_difference(out, p);
	}
	buffer_puts(out, ",\"listings\":");
	payload_put_listings(out, p);
	buffer_puts(out, ",\"files\":[\"\"");
	vector_for_each(path, &p->files.strings)
		payload_put_text(next_item(out), *path);
	buffer_puts(out, "]}");
}

void payload_put(struct buffer *out, const struct page *page)
{
	AUTO(payload_deinit) struct payload p = { page, page->locator->originals->profile };
	choose_code(&p);
	choose_threads(&p);
	payload_put_columns(out, &p);
	AUTO_BUFFER struct buffer about = { 0 };
	put_about(&about, &p);
	buffer_put_uleb(out, about.size);
	buffer_put(out, about.data, about.size);
}
