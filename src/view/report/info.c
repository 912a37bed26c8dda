#include "view/report/info.h"

#include "base/clock.h"
#include "base/escape.h"
#include "view/facts/facts.h"
#include "view/facts/languages.h"

// How many distinct processes, threads, stacks and functions have samples.
struct distinct_counts {
	size_t processes, threads, stacks, functions;
};

static struct distinct_counts count_distinct(const struct profile *profile)
{
	AUTO(key_map_free) struct key_map processes = { 0 };
	AUTO(key_map_free) struct key_map threads = { 0 };
	for (size_t i = 1; i < profile->tasks.count; i++) {
		const struct profile_task *task = &profile->tasks.items[i];
		key_map_put(&processes, (struct key){ (uintptr_t)task->host, task->pid });
		key_map_put(&threads, (struct key){ (uintptr_t)task->host, task->pid, task->tid });
	}
	struct distinct_counts distinct = {
		.processes = map_count(&processes),
		.threads = map_count(&threads),
		.functions = profile->functions.count - (PROFILE_TRUNCATED + 1),
	};
	AUTO_FREE bool *seen = xcalloc(profile->stacks.count, sizeof(*seen));
	vector_for_each(entry, &profile->entries) {
		distinct.stacks += !seen[entry->stack];
		seen[entry->stack] = true;
	}
	return distinct;
}

static struct phrase start_time(const struct capture_meta *meta)
{
	struct phrase phrase = { 0 };
	struct tm parts;
	if (gmtime_r(&(time_t){ (time_t)(meta->realtime_ns / NS_PER_S) }, &parts))
		strftime(phrase.text, sizeof(phrase.text), "%FT%TZ", &parts);
	return phrase;
}

// A line for the first capture from each host.
static void put_hosts(struct buffer *out, const struct screen *screen,
		      const struct profile_facts *facts)
{
	AUTO(id_map_free) struct id_map seen = { 0 };
	vector_for_each(capture, &facts->captures) {
		const struct capture_meta *meta = &capture->meta;
		if (!(*id_map_put(&seen, (uintptr_t)meta->host))++)
			text_labelled(out, screen, "Recorded  ", "%s on %s (%s, Linux %s)",
				      start_time(meta).text, meta->host, meta->arch, meta->kernel);
	}
}

void info_put_text(struct buffer *out, const struct screen *screen, const struct profile *profile)
{
	const struct profile_facts *facts = &profile->facts;
	const uint64_t *by_root = facts->totals.by_root;
	struct distinct_counts distinct = count_distinct(profile);
	facts_put_header(out, screen, profile, SIZE_MAX);
	if (facts->measure.form->has_calls)
		text_labelled(out, screen, "Stacks    ", "%s distinct",
			      phrase_count(distinct.stacks).text);
	else if (facts->measure.form->has_stacks)
		text_labelled(out, screen, "Stacks    ",
			      "%s whole, %s truncated, %s kernel-only; %s distinct",
			      phrase_count(by_root[CAPTURE_ROOT_WHOLE]).text,
			      phrase_count(by_root[CAPTURE_ROOT_TRUNCATED]).text,
			      phrase_count(by_root[CAPTURE_ROOT_KERNEL_ONLY]).text,
			      phrase_count(distinct.stacks).text);
	text_labelled(out, screen,
		      facts->measure.method == MEASURE_SAMPLED ? "Sampled   " : "Traced    ",
		      "%s, %s, %s", phrase_counted(distinct.processes, "process").text,
		      phrase_counted(distinct.threads, "thread").text,
		      phrase_counted(distinct.functions, "function").text);
	languages_put_text(out, screen, profile);
	if (facts->end.cpu_ns)
		text_labelled(out, screen, "Target    ", "used %s of CPU time; exit status %u",
			      phrase_duration(facts->end.cpu_ns).text, facts->end.exit_status);
	put_hosts(out, screen, facts);
	text_labelled(out, screen, "Format    ", "version %u, written by %s", facts->version,
		      facts->meta.writer);
	for (size_t i = 1; i < profile->images.count; i++) {
		const struct profile_image *image = &profile->images.items[i];
		text_put_styled(out, screen, STYLE_BOLD, 0, i == 1 ? "Images    " : "          ");
		buffer_printf(out, "%-12.12s  ",
			      image->build_id.size ? build_id_text(&image->build_id).hex : "-");
		escape_text(out, image->path);
		buffer_putc(out, '\n');
	}
}

static void put_images(struct json *json, const struct profile *profile)
{
	json_array(json, "images");
	json_multiline(json);
	for (size_t i = 1; i < profile->images.count; i++) {
		const struct profile_image *image = &profile->images.items[i];
		json_object(json, NULL);
		json_text(json, "path", image->path);
		json_text(json, "build_id",
			  image->build_id.size ? build_id_text(&image->build_id).hex : NULL);
		json_end(json);
	}
	json_end(json);
}

void info_put_json(struct buffer *out, const struct profile *profile)
{
	const struct profile_facts *facts = &profile->facts;
	struct distinct_counts distinct = count_distinct(profile);
	struct json json = json_start(out, JSON_MULTILINE);
	facts_put_json(&json, facts);
	json_uint(&json, "processes", distinct.processes);
	json_uint(&json, "threads", distinct.threads);
	json_uint(&json, "distinct_stacks", distinct.stacks);
	json_uint(&json, "functions", distinct.functions);
	json_text(&json, "started", start_time(&facts->meta).text);
	json_text(&json, "host", facts->meta.host);
	json_text(&json, "kernel", facts->meta.kernel);
	json_text(&json, "arch", facts->meta.arch);
	json_text(&json, "writer", facts->meta.writer);
	json_uint(&json, "format_version", facts->version);
	languages_put_json(&json, profile);
	put_images(&json, profile);
	json_finish(&json);
}
