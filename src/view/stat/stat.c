#include "view/stat/stat.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/json.h"

#define VALUE_WIDTH 18

// The ratios between hardware events that are worth showing.
static const struct stat_ratio {
	uint64_t part, whole;
	double factor;
	const char *format;
} ratios[] = {
	{ PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "%.2f per cycle" },
	{ PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100,
	  "%.2f%% of branches" },
	{ PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "%.2f%% of references" },
	{ PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100,
	  "%.1f%% of cycles" },
	{ PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100, "%.1f%% of cycles" },
};

static bool cover_the_same(const struct event_spec *a, const struct event_spec *b)
{
	return a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel &&
	       a->codes.count == b->codes.count &&
	       CPU_EQUAL(&a->codes.items[0].cpus, &b->codes.items[0].cpus);
}

static bool put_ratio(struct buffer *out, const struct counter_results *counts,
		      const struct counter_result *count)
{
	array_for_each(ratio, ratios) {
		if (!event_spec_is(count->spec, PERF_TYPE_HARDWARE, ratio->part))
			continue;
		vector_for_each(whole, &counts->all) {
			if (!whole->value || !cover_the_same(whole->spec, count->spec) ||
			    !event_spec_is(whole->spec, PERF_TYPE_HARDWARE, ratio->whole))
				continue;
			buffer_printf(out, ratio->format,
				      ratio->factor * (double)count->value / (double)whole->value);
			return true;
		}
	}
	return false;
}

static void put_remark(struct buffer *out, const struct counter_results *counts,
		       const struct counter_result *count)
{
	double per_ns = (double)count->value / (double)MAX(counts->elapsed_ns, 1);
	if (event_spec_is_timer(count->spec))
		buffer_printf(out, "%.2f CPUs", per_ns);
	else if (!count->value && !event_spec_is_software(count->spec))
		buffer_puts(out, "it never happened, or this CPU does not count it");
	else if (count->spec->scale == 1 && !put_ratio(out, counts, count))
		buffer_printf(out, "%s a second", phrase_count((uint64_t)(per_ns * NS_PER_S)).text);
	if (count->share < 1)
		buffer_printf(out, " (scaled up from %s of the time)",
			      phrase_percent(100 * count->share).text);
}

static struct phrase value_of(const struct counter_result *count)
{
	const struct event_spec *spec = count->spec;
	if (event_spec_is_timer(spec))
		return phrase_printf("%.2f ms", (double)count->value / NS_PER_MS);
	if (spec->scale != 1)
		return phrase_printf("%.2f %s", (double)count->value * spec->scale, spec->unit);
	return phrase_count(count->value);
}

static void put_rows(struct buffer *out, const struct counter_results *counts)
{
	size_t width = 0;
	vector_for_each(count, &counts->all)
		width = MAX(width, strlen(count->spec->name));
	vector_for_each(count, &counts->all) {
		buffer_printf(out, "%*s  ", VALUE_WIDTH,
			      count->refusal ? "not counted" : value_of(count).text);
		escape_text(out, count->spec->name);
		if (!count->refusal) {
			text_pad(out, width + 2 - strlen(count->spec->name));
			put_remark(out, counts, count);
		}
		text_end_line(out);
	}
}

// The caller frees it. NULL if there is nothing to say.
static char *caveat_of(const struct counter_result *count)
{
	const struct error *err = count->refusal;
	if (err)
		return error_text(err);
	if (count->user_only)
		return xstrdup("in user mode only; the kernel's part takes root");
	if (count->from_usage)
		return xstrdup(
			"from getrusage(), which leaves out children that nobody waited for");
	return NULL;
}

// Events that have the same caveat share a line.
static void put_caveats(struct buffer *out, const struct screen *screen,
			const struct counter_results *counts)
{
	AUTO_FREE char **caveats = xcalloc(counts->all.count, sizeof(*caveats));
	for (size_t i = 0; i < counts->all.count; i++)
		caveats[i] = caveat_of(&counts->all.items[i]);
	for (size_t i = 0; i < counts->all.count; i++) {
		AUTO_FREE char *caveat = caveats[i];
		if (!caveat)
			continue;
		AUTO_BUFFER struct buffer line = { 0 };
		const struct counter_result *count = &counts->all.items[i];
		buffer_puts(&line, count->spec->name);
		for (size_t j = i + 1; j < counts->all.count; j++) {
			if (!caveats[j] || !string_equal(caveats[j], caveat))
				continue;
			buffer_printf(&line, ", %s", counts->all.items[j].spec->name);
			free(TAKE(caveats[j]));
		}
		bool is_list = line.size > strlen(count->spec->name);
		const char *joint = !count->refusal ? ": " : is_list ? ": each " : " ";
		text_labelled(out, screen, "Note      ", "%s%s%s", buffer_text(&line), joint,
			      caveat);
	}
}

void stat_put_text(struct buffer *out, const struct screen *screen, char *const words[],
		   const struct counter_results *counts)
{
	AUTO_BUFFER struct buffer line = { 0 };
	escape_shell_words(&line, words);
	text_paragraph(out, screen, "Command   ", STYLE_BOLD, buffer_text(&line));
	line.size = 0;
	buffer_printf(&line, "%s elapsed", phrase_duration(counts->elapsed_ns).text);
	if (counts->has_usage)
		buffer_printf(&line, ", %s user, %s system; peak RSS %.1f MiB",
			      phrase_duration(counts->user_ns).text,
			      phrase_duration(counts->system_ns).text,
			      (double)counts->peak_rss_bytes / MIB(1));
	text_paragraph(out, screen, "Used      ", STYLE_BOLD, buffer_text(&line));
	if (counts->missed_threads) {
		AUTO_FREE char *text =
			xasprintf("up to %s that started during the attach",
				  phrase_counted(counts->missed_threads, "thread").text);
		text_paragraph(out, screen, "Missed    ", STYLE_WARM, text);
	}
	if (counts->missed_cpus)
		text_paragraph(out, screen, "Missed    ", STYLE_WARM, counts->missed_cpus);
	put_caveats(out, screen, counts);
	buffer_putc(out, '\n');
	put_rows(out, counts);
}

static void put_event(struct json *json, const struct counter_result *count)
{
	const struct error *err = count->refusal;
	json_text(json, "event", count->spec->name);
	json_bool(json, "supported", !err);
	if (err) {
		json_text(json, "count", NULL);
		json_text(json, "reason", err->cause);
		json_text(json, "remedy", err->remedy);
		return;
	}
	json_uint(json, "count", count->value);
	json_text(json, "unit", count->spec->unit);
	buffer_printf(json_next(json, "unit_scale"), "%.17g", count->spec->scale);
	json_uint(json, "raw_count", count->raw);
	json_bool(json, "scaled", count->share < 1);
	json_percent(json, "running_percent", 100 * count->share);
	json_bool(json, "user_only", count->user_only || count->spec->exclude_kernel);
	json_text(json, "source", count->from_usage ? "rusage" : "perf");
}

void stat_put_json(struct buffer *out, char *const words[], const struct counter_results *counts)
{
	AUTO_BUFFER struct buffer line = { 0 };
	struct json json = json_start(out, JSON_MULTILINE);
	escape_shell_words(&line, words);
	json_text(&json, "command", buffer_text(&line));
	json_uint(&json, "duration_ns", counts->elapsed_ns);
	json_uint(&json, "user_ns", counts->user_ns);
	json_uint(&json, "system_ns", counts->system_ns);
	json_uint(&json, "peak_rss_bytes", counts->peak_rss_bytes);
	json_uint(&json, "missed_threads", counts->missed_threads);
	json_text(&json, "missed_cpus", counts->missed_cpus);
	json_array(&json, "events");
	json_multiline(&json);
	vector_for_each(count, &counts->all) {
		json_object(&json, NULL);
		put_event(&json, count);
		json_end(&json);
	}
	json_end(&json);
	json_finish(&json);
}
