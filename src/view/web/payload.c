#include "view/web/payload.h"

#include "base/escape.h"
#include "base/function_name.h"
#include "profile/functions.h"
#include "profile/waits.h"
#include "view/facts/facts.h"
#include "view/facts/used.h"

static struct subset subset_of(const bool *used, size_t count)
{
	struct subset subset = { xcalloc(count, sizeof(*subset.number)) };
	for (size_t id = 0; id < count; id++) {
		if (!used[id])
			continue;
		subset.number[id] = subset.ids.count;
		vector_push(&subset.ids, id);
	}
	return subset;
}

static void choose_code(struct payload *p)
{
	const struct profile *profile = p->profile;
	AUTO(used_ids_free) struct used_ids used = used_ids_of(profile, USED_BY_STACKS_AND_CALLS);
	p->stacks = subset_of(used.stacks, profile->stacks.count);
	p->places = subset_of(used.places, profile->places.count);
	p->functions = subset_of(used.functions, profile->functions.count);
	vector_for_each(id, &p->places.ids)
		payload_file(p, profile->places.items[*id].file);
}

// As in `report --by thread`, a renamed thread is still the same thread, but an exec starts a new
// one.
static void choose_threads(struct payload *p)
{
	AUTO(key_map_free) struct key_map known = { 0 };
	p->thread_of_task = xcalloc(p->profile->tasks.count, sizeof(*p->thread_of_task));
	vector_resize(&p->threads, 1);
	vector_for_each(entry, &p->profile->entries) {
		uint32_t id = waits_timeline_task(p->profile, entry);
		const struct profile_task *task = &p->profile->tasks.items[id];
		uint32_t *thread =
			key_map_put(&known, (struct key){ task->pid, task->tid,
							  (uintptr_t)task->process_comm });
		if (!*thread) {
			*thread = p->threads.count;
			vector_push(&p->threads, 0);
		}
		p->threads.items[*thread] = MAX(p->threads.items[*thread], id);
		p->thread_of_task[id] = *thread;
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
void payload_put_text(struct json *json, const char *key, const char *text)
{
	AUTO_BUFFER struct buffer shown = { 0 };
	escape_text(&shown, text);
	json_text(json, key, buffer_text(&shown));
}

// The page's class for an origin.
static const char *origin_name(const struct payload_function *function)
{
	static const char *const names[] = {
		[ORIGIN_PROGRAM] = "program", [ORIGIN_LIBRARY] = "library",
		[ORIGIN_KERNEL] = "kernel",   [ORIGIN_GENERATED] = "generated",
		[ORIGIN_RUNTIME] = "runtime", [ORIGIN_LANGUAGE + LANGUAGE_OTHER] = "script",
		[ORIGIN_NONE] = "none",
	};
	return names[function->origin] ?: function->language;
}

void payload_put_function(struct json *json, const struct payload_function *function)
{
	AUTO_BUFFER struct buffer name = { 0 }, brief = { 0 };
	buffer_puts(&name, function->name);
	if (function->qualifier)
		buffer_printf(&name, " [%s]", function->qualifier);
	buffer_text(&name);
	if (!function->language)
		name_collapse(&brief, name.data, "<(", NULL);
	json_object(json, NULL);
	payload_put_text(json, "name", name.data);
	if (brief.size && !string_equal(buffer_text(&brief), name.data))
		payload_put_text(json, "short", brief.data);
	payload_put_text(json, "image", function->where);
	payload_put_text(json, "origin", origin_name(function));
	if (function->language)
		json_bool(json, "isDotted", true);
	if (function->is_script)
		json_bool(json, "isScript", true);
	json_end(json);
}

static void put_measure(struct json *json, const struct measure *measure)
{
	const struct measure_form *form = measure->form;
	json_object(json, "measure");
	json_text(json, "item", measure->item);
	json_text(json, "items", phrase_plural(measure->item).text);
	json_text(json, "heading",
		  form->has_calls  ? "Calls" :
		  form->has_counts ? "Count" :
				     measure->heading);
	json_bool(json, "isTime", measure_is_time(measure));
	json_bool(json, "hasTimes", form->has_times);
	json_bool(json, "hasCalls", form->has_calls);
	json_bool(json, "hasSyscalls", form->has_syscalls);
	json_end(json);
}

static void put_facts(struct json *json, const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer measured = { 0 }, missed = { 0 }, others = { 0 }, stops = { 0 },
				  waits = { 0 };
	// The page says by itself whether wakers are shown, since the user can switch.
	struct profile_facts neutral = *facts;
	neutral.shows_wakers = false;
	facts_put_measured(&measured, &neutral);
	buffer_printf(&measured, " (%s engine).", facts->meta.engine);
	facts_put_missed(&missed, facts);
	payload_put_text(json, "command", facts->meta.command);
	payload_put_text(json, "measured", buffer_text(&measured));
	payload_put_text(json, "missed", buffer_text(&missed));
	put_measure(json, &facts->measure);
	json_uint(json, "duration", facts->totals.duration_ns);
	json_bool(json, "opensOnWakers", facts->shows_wakers);
	json_array(json, "notes");
	vector_for_each(damage, &facts->damage)
		payload_put_text(json, NULL, (*damage)->cause);
	if (facts_put_other_events(&others, facts))
		payload_put_text(json, NULL, buffer_text(&others));
	vector_for_each(note, &facts->notes)
		payload_put_text(json, NULL, *note);
	if (facts_put_min_wait(&waits, facts))
		payload_put_text(json, NULL, buffer_text(&waits));
	if (facts->has_folded_frames)
		payload_put_text(json, NULL, FACTS_FOLDED_FRAMES);
	if (facts_put_stops(&stops, facts))
		payload_put_text(json, NULL, buffer_text(&stops));
	json_end(json);
}

static void put_functions(struct json *json, const struct payload *p)
{
	json_array(json, "functions");
	vector_for_each(id, &p->functions.ids) {
		const struct profile_function *function = &p->profile->functions.items[*id];
		payload_put_function(json,
				     &(struct payload_function){
					     function->name, function->qualifier,
					     profile_where(p->profile, function),
					     function->language, origin_of(p->profile, function),
					     profile_is_script(p->profile, function) });
	}
	json_end(json);
}

static void put_threads(struct json *json, const struct payload *p)
{
	json_array(json, "threads");
	vector_for_each(id, &p->threads) {
		const struct profile_task *task = &p->profile->tasks.items[*id];
		json_object(json, NULL);
		json_uint(json, "pid", task->pid);
		json_uint(json, "tid", task->tid);
		payload_put_text(json, "name", task->comm);
		payload_put_text(json, "process", task->process_comm);
		json_end(json);
	}
	json_end(json);
}

static void put_about(struct buffer *out, struct payload *p)
{
	struct json json = json_start(out, JSON_COMPACT);
	put_facts(&json, &p->profile->facts);
	put_functions(&json, p);
	put_threads(&json, p);
	if (p->diff)
		payload_put_difference(&json, p);
	payload_put_listings(&json, p);

	json_array(&json, "files");
	json_text(&json, NULL, "");
	vector_for_each(path, &p->files.strings)
		payload_put_text(&json, NULL, *path);
	json_end(&json);
	json_end(&json);
}

void payload_put(struct buffer *out, struct place_resolver *resolver, const struct diff *diff,
		 bool leaves_out_source)
{
	AUTO(payload_deinit)
	struct payload p = { resolver, diff, leaves_out_source, resolver->artifacts->profile };
	choose_code(&p);
	choose_threads(&p);
	payload_put_columns(out, &p);
	AUTO_BUFFER struct buffer about = { 0 };
	put_about(&about, &p);
	buffer_put_uleb(out, about.size);
	buffer_put(out, about.data, about.size);
}
