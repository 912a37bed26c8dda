#include "view/report/report.h"

#include "capture/branches.h"
#include "view/facts/advice.h"
#include "view/facts/facts.h"
#include "view/facts/missed.h"
#include "view/report/branch_lines.h"

// A report shows this many rows even if its header fills the screen.
#define MIN_ROWS 5
#define MAX_NOTES 3

static size_t count_lines(const struct buffer *text)
{
	size_t lines = 0;
	for (size_t i = 0; i < text->size; i++)
		lines += text->data[i] == '\n';
	return lines;
}

// The caller frees the text.
static char *why_empty(const struct table *table)
{
	const struct profile_facts *facts = &table->profile->facts;
	if (table->rows->kind == ROW_BRANCH)
		return xstrdup("There are no branches.");
	if (facts->measure.method != MEASURE_SAMPLED)
		return xasprintf(facts->measure.form->has_counts ? "No %s were counted." :
								   "The trace has no %s.",
				 phrase_plural(facts->measure.item).text);
	return xasprintf("There are no samples. %s.",
			 missed_explains_no_samples(facts) ?
				 "The Missed line above says why, and what to do" :
			 facts_follow_time(facts) ? "Record for longer, or with a higher -F" :
						    "Record for longer, or with a lower -c");
}

void report_write_text(struct output *out, const struct report *report)
{
	const struct screen *screen = &report->screen;
	struct table table = report->table;
	facts_put_header(&out->text, screen, table.profile, report->height ? MAX_NOTES : SIZE_MAX);
	if (report->legend)
		text_paragraph(&out->text, screen, "Showing   ", STYLE_BOLD, report->legend);
	buffer_putc(&out->text, '\n');
	if (!rows_whole(table.profile, table.rows->kind).samples) {
		AUTO_FREE char *reason = why_empty(&table);
		text_paragraph(&out->text, screen, "", NULL, reason);
		return;
	}

	AUTO_BUFFER struct buffer advice = { 0 };
	if (row_kind_is_code(table.rows->kind) && table.rows->kind != ROW_IMAGE)
		advice_put(&advice, screen, table.profile, table.rows->kind == ROW_LINE);
	advice_put_wakers(&advice, screen, table.profile);
	if (report->height) {
		size_t taken =
			count_lines(&out->text) + 1 + count_lines(&advice) + (advice.size > 0);
		size_t room = report->height - MIN(taken, report->height);
		// If some rows are left out, a line has to say so.
		if (table.count > room)
			table.count = MIN(table.count, MAX(room, MIN_ROWS + 1) - 1);
	}
	table_write(out, screen, &table);
	if (table.count < table.rows->count) {
		text_style(&out->text, screen, STYLE_FAINT);
		buffer_printf(&out->text, "(%s; see --all)",
			      phrase_counted(table.rows->count - table.count, "more row").text);
		text_style(&out->text, screen, NULL);
		buffer_putc(&out->text, '\n');
	}
	if (advice.size)
		buffer_printf(&out->text, "\n%s", buffer_text(&advice));
}

static void put_code(struct fields *fields, const struct table *table, uint32_t item)
{
	enum row_kind kind = table->rows->kind;
	const struct profile_image *image = table_image(table, item);
	if (kind != ROW_IMAGE)
		fields_text(fields, "symbol", table_function(table, item)->name);
	fields_text(fields, "image", image->name);
	fields_text(fields, "path", image->path);
	if (kind == ROW_IMAGE) {
		fields_text(fields, "build_id",
			    image->build_id.size ? build_id_text(&image->build_id).hex : NULL);
	} else if (kind == ROW_FUNCTION) {
		const struct profile_function *function = table_function(table, item);
		if (function->start)
			fields_address(fields, "address", function->start);
		else
			fields_text(fields, "address", NULL);
		fields_text(fields, "file", function->file);
		fields_number(fields, "line", function->line);
	} else {
		const struct profile_place *place = &table->profile->places.items[item];
		if (kind == ROW_ADDRESS && image->language)
			fields_text(fields, "address", NULL);
		else if (kind == ROW_ADDRESS)
			fields_address(fields, "address", place->address);
		fields_text(fields, "file", place->file);
		fields_number(fields, "line", place->line);
	}
}

static void put_task(struct fields *fields, const struct table *table, uint32_t item)
{
	const struct profile_task *task = &table->profile->tasks.items[item];
	enum row_kind kind = table->rows->kind;
	if (kind != ROW_COMM)
		fields_number(fields, "pid", task->pid);
	fields_text(fields, "process", task->process_comm);
	if (kind == ROW_THREAD) {
		fields_number(fields, "tid", task->tid);
		fields_text(fields, "thread", task->comm);
	}
	if (table_shows_hosts(table))
		fields_text(fields, "host", task->host);
}

static void put_branch(struct fields *fields, const struct profile *profile, uint32_t item)
{
	// The header of a CSV is made from item 0, which may not exist.
	struct exact_branch branch = { 0 };
	if (item < profile->exact.branches.count)
		branch = profile->exact.branches.items[item];
	const struct profile_function *function =
		&profile->functions.items[profile_real_function(profile, branch.from)];
	fields_text(fields, "symbol", function->name);
	fields_text(fields, "image", profile->images.items[function->image].name);
	fields_text(fields, "kind", branch_kind_names[branch.kind]);
	branch_end_put_fields(fields, "from", profile, branch.from);
	branch_end_put_fields(fields, "to", profile, branch.to);
	fields_number(fields, "count", branch.count);
	uint64_t executions = branch.executions ?: branch.count;
	fields_number(fields, "executions", executions);
	fields_percent(fields, "taken_percent",
		       sum_percent((struct sum){ branch.count }, (struct sum){ executions }));
}

static void put_row(struct buffer *out, enum fields_syntax syntax, const struct table *table,
		    const struct row *row)
{
	struct fields fields = { out, syntax };
	const struct profile *profile = table->profile;
	enum row_kind kind = table->rows->kind;
	if (table->is_tree)
		fields_number(&fields, "depth", row->depth);
	if (kind == ROW_CPU)
		fields_number(&fields, "cpu", row->item);
	else if (kind == ROW_BRANCH)
		put_branch(&fields, profile, row->item);
	else if (!row_kind_is_code(kind))
		put_task(&fields, table, row->item);
	else
		put_code(&fields, table, row->item);
	fields_number(&fields, "self", row->self.samples);
	fields_number(&fields, "total", row->total.samples);
	if (rows_have_calls(profile, kind))
		fields_number(&fields, "calls", row->calls);
	struct sum whole = rows_whole(profile, kind);
	fields_percent(&fields, "self_percent", sum_percent(row->self, whole));
	fields_percent(&fields, "total_percent", sum_percent(row->total, whole));
	fields_number(&fields, "self_weight", row->self.weight);
	fields_number(&fields, "total_weight", row->total.weight);
	if (profile->facts.all.waiting_samples) {
		fields_number(&fields, "waiting", row->total.waiting_samples);
		fields_number(&fields, "self_waiting", row->self.waiting_samples);
		fields_percent(&fields, "waiting_percent",
			       sum_percent(sum_waiting(row->total), profile->selected));
	}
	// It comes last, so that the older columns of a CSV keep their positions.
	if (kind == ROW_IMAGE)
		fields_text(&fields, "language", table_image(table, row->item)->language);
	else if (row_kind_is_code(kind))
		fields_text(&fields, "language", table_function(table, row->item)->language);
}

void report_write_json(struct output *out, const struct report *report)
{
	const struct table *table = &report->table;
	struct json json = json_start(&out->text, JSON_MULTILINE);
	facts_put_json(&json, &table->profile->facts);
	json_uint(&json, "selected_samples", table->profile->selected.samples);
	json_uint(&json, "selected_weight", table->profile->selected.weight);

	json_array(&json, "rows");
	json_multiline(&json);
	for (size_t i = 0; i < table->count && output_drain(out); i++) {
		json_object(&json, NULL);
		put_row(&out->text, FIELDS_JSON, table, &table->rows->items[i]);
		json_end(&json);
	}
	json_end(&json);
	json_finish(&json);
}

void report_write_csv(struct output *out, const struct report *report)
{
	const struct table *table = &report->table;
	put_row(&out->text, FIELDS_CSV_HEADER, table, &(struct row){ 0 });
	buffer_putc(&out->text, '\n');
	for (size_t i = 0; i < table->count && output_drain(out); i++) {
		put_row(&out->text, FIELDS_CSV, table, &table->rows->items[i]);
		buffer_putc(&out->text, '\n');
	}
}
