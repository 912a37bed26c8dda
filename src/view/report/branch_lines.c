#include "view/report/branch_lines.h"

#include <inttypes.h>

#include "base/escape.h"
#include "capture/branches.h"

#define TID_WIDTH 7
#define INDEX_WIDTH 11

static struct phrase key_for(const char *end, const char *what)
{
	return phrase_printf("%s_%s", end, what);
}

void branch_end_put_fields(struct fields *fields, const char *end, const struct profile *profile,
			   uint32_t id)
{
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *function =
		&profile->functions.items[profile_real_function(profile, id)];
	fields_text(fields, key_for(end, "symbol").text, function->name);
	fields_text(fields, key_for(end, "image").text,
		    profile->images.items[function->image].name);
	fields_address(fields, key_for(end, "address").text, place->address);
	fields_text(fields, key_for(end, "file").text, place->file);
	fields_number(fields, key_for(end, "line").text, place->line);
}

struct writer {
	const struct profile *profile;
	const struct branch_lines_style *style;
	// After a line's thread and index, its first half depends only on the run that the branch
	// leaves, and its second half on the run that it enters. So the text of each half is
	// cached.
	struct buffer halves;
	struct half {
		size_t start, size; // the size is 0 until it is made
	} * sources, *targets; // by run
};

static void put_text_end(struct buffer *out, const struct writer *w, const struct branch_end *end)
{
	const struct profile *profile = w->profile;
	const struct profile_place *place = &profile->places.items[end->place];
	const struct profile_function *function =
		&profile->functions.items[profile_real_function(profile, end->place)];
	buffer_printf(out, "0x%" PRIx64 " ", end->address);
	text_style(out, &w->style->screen, STYLE_BOLD);
	escape_text(out, function->name);
	text_style(out, &w->style->screen, NULL);
	buffer_puts(out, " (");
	if (place->file && place->line) {
		escape_text(out, base_name(place->file));
		buffer_printf(out, ":%u)", place->line);
	} else {
		escape_text(out, profile->images.items[function->image].name);
		buffer_printf(out, "+0x%" PRIx64 ")", place->address);
	}
}

static void make_half(struct buffer *out, const struct writer *w,
		      const struct traced_branch *branch, bool is_source)
{
	const struct branch_end *end = is_source ? &branch->from : &branch->to;
	const char *kind = branch_kind_names[branch->kind], *name = is_source ? "from" : "to";
	if (w->style->json) {
		struct fields fields = { out, FIELDS_JSON, 1 };
		if (is_source)
			fields_text(&fields, "kind", kind);
		fields_address(&fields, name, end->address);
		branch_end_put_fields(&fields, name, w->profile, end->place);
		if (!is_source)
			json_finish(&(struct json){ out }); // of the object that start_json() opens
		return;
	}
	if (is_source)
		buffer_printf(out, "  %-13s ", kind);
	put_text_end(out, w, end);
	buffer_puts(out, is_source ? " -> " : "\n");
}

static void put_half(struct buffer *out, struct writer *w, const struct traced_branch *branch,
		     bool is_source)
{
	struct half *half = is_source ? &w->sources[branch->from.run] : &w->targets[branch->to.run];
	if (!half->size) {
		half->start = w->halves.size;
		make_half(&w->halves, w, branch, is_source);
		half->size = w->halves.size - half->start;
	}
	buffer_put(out, buffer_text(&w->halves) + half->start, half->size);
}

static void start_text(struct buffer *out, const struct writer *w,
		       const struct traced_branch *branch)
{
	if (branch->is_after_break) {
		text_put_padded(out, branch->task->tid, TID_WIDTH, ' ');
		text_style(out, &w->style->screen, STYLE_WARM);
		if (branch->skipped)
			buffer_printf(out, " --- %s left out",
				      phrase_counted(branch->skipped, "branch").text);
		else
			buffer_puts(out, " --- a break: an exec, or a time that was not traced");
		text_style(out, &w->style->screen, NULL);
		buffer_putc(out, '\n');
	}
	text_put_padded(out, branch->task->tid, TID_WIDTH, ' ');
	buffer_putc(out, ' ');
	text_put_padded(out, branch->index, INDEX_WIDTH, ' ');
}

static void start_json(struct buffer *out, const struct traced_branch *branch)
{
	struct json json = json_start(out, JSON_SPACED);
	json_uint(&json, "pid", branch->task->pid);
	json_uint(&json, "tid", branch->task->tid);
	json_uint(&json, "index", branch->index);
	if (branch->is_after_break) {
		json_bool(&json, "after_break", true);
		json_uint(&json, "skipped", branch->skipped);
	}
}

uint64_t branch_lines_write(struct output *out, struct branch_trace *trace,
			    const struct branch_lines_style *style)
{
	AUTO_FREE struct half *halves = xcalloc(2 * trace->runs, sizeof(*halves));
	struct writer w = { trace->profile, style, .sources = halves,
			    .targets = halves + trace->runs };
	uint64_t count = 0;
	struct traced_branch branch;
	for (; count < style->most && output_drain(out) && branch_trace_next(trace, &branch);
	     count++) {
		if (style->json)
			start_json(&out->text, &branch);
		else
			start_text(&out->text, &w, &branch);
		put_half(&out->text, &w, &branch, true);
		put_half(&out->text, &w, &branch, false);
	}
	buffer_free(&w.halves);
	return count;
}
