#include "view/sql/tables.h"

#include "capture/branches.h"
#include "profile/sum/arcs.h"
#include "profile/sum/rows.h"
#include "profile/waits.h"
#include "view/facts/facts.h"
#include "view/sql/fill.h"

static void put_facts_json(struct buffer *out, const struct profile *profile)
{
	const struct profile_facts *facts = &profile->facts;
	struct json json = json_start(out, JSON_SPACED);
	json_text(&json, "kind", facts->measure.form->name);
	facts_put_json(&json, facts);
	json_uint(&json, "selected_samples", profile->selected.samples);
	json_uint(&json, "selected_weight", profile->selected.weight);
	json_text(&json, "host", facts->meta.host);
	json_text(&json, "kernel", facts->meta.kernel);
	json_text(&json, "arch", facts->meta.arch);
	json_uint(&json, "realtime_ns", facts->meta.realtime_ns);
	json_end(&json);
}

// The facts come from the report's JSON, so that the two cannot drift apart.
static void fill_facts(struct inserter *rows, struct fill_context *context)
{
	AUTO_BUFFER struct buffer json = { 0 };
	put_facts_json(&json, context->profile);
	char *sql = must_allocate(sqlite3_mprintf(
		"INSERT INTO facts SELECT key, value FROM json_each(%Q) WHERE key != 'notes'",
		buffer_text(&json)));
	rows->error = rows->error ?: database_execute(rows->db, sql);
	sqlite3_free(sql);
}

static void add_note(struct inserter *rows, const char *kind, const char *text)
{
	insert_text(rows, kind);
	insert_text(rows, text);
}

static void fill_notes(struct inserter *rows, struct fill_context *context)
{
	const struct profile_facts *facts = &context->profile->facts;
	AUTO_BUFFER struct buffer text = { 0 };
	facts_put_measured(&text, facts);
	add_note(rows, "measured", buffer_text(&text));
	text.size = 0;
	if (facts_put_missed(&text, facts))
		add_note(rows, "missed", buffer_text(&text));
	text.size = 0;
	if (facts_put_ending(&text, facts))
		add_note(rows, "note", buffer_text(&text));
	vector_for_each(damage, &facts->damage)
		add_note(rows, "damage", (*damage)->cause);
	text.size = 0;
	buffer_printf(&text, "the events other than %s; ", facts->measure.name);
	if (facts_put_other_events(&text, facts))
		add_note(rows, "omitted", buffer_text(&text));
	if (facts->exact.branches && !facts->measure.form->has_counts)
		add_note(rows, "omitted",
			 "the samples' branch stacks; `sonde report --by branch` shows them");
	text.size = 0;
	if (facts_put_min_wait(&text, facts))
		add_note(rows, "note", buffer_text(&text));
	vector_for_each(note, &facts->notes)
		add_note(rows, "note", *note);
}

// The report's row for each of `count` items, zeroed where it has none. The caller frees them.
static struct row *rows_by_item(const struct profile *profile, enum row_kind kind, size_t count)
{
	struct row *by_item = xcalloc(count, sizeof(*by_item));
	AUTO(rows_free) struct rows rows = rows_sum(profile, kind);
	vector_for_each(row, &rows)
		by_item[row->item] = *row;
	return by_item;
}

static void insert_self_and_total(struct inserter *rows, const struct row *row)
{
	insert_number(rows, row->self.samples);
	insert_number(rows, row->total.samples);
	insert_number(rows, row->self.weight);
	insert_number(rows, row->total.weight);
}

static void fill_images(struct inserter *rows, struct fill_context *context)
{
	static const char *const kinds[] = {
		[CAPTURE_IMAGE_FILE] = "file",
		[CAPTURE_IMAGE_KERNEL] = "kernel",
		[CAPTURE_IMAGE_ANONYMOUS] = "anonymous",
		[CAPTURE_IMAGE_SCRIPT] = "script",
	};
	const struct profile *profile = context->profile;
	AUTO_FREE struct row *sums = rows_by_item(profile, ROW_IMAGE, profile->images.count);
	for (size_t id = 1; id < profile->images.count; id++) {
		if (!context->used.images[id])
			continue;
		const struct profile_image *image = &profile->images.items[id];
		insert_number(rows, id);
		insert_text(rows, image->name);
		insert_text(rows, image->path);
		insert_text(rows, image->kind < ARRAY_LEN(kinds) ? kinds[image->kind] : NULL);
		insert_text(rows,
			    image->build_id.size ? build_id_text(&image->build_id).hex : NULL);
		insert_self_and_total(rows, &sums[id]);
		insert_text(rows, image->language);
	}
}

static void fill_code(struct inserter *rows, struct fill_context *context)
{
	const struct profile *profile = context->profile;
	AUTO_FREE struct row *sums = rows_by_item(profile, ROW_FUNCTION, profile->functions.count);
	for (size_t id = 1; id < profile->functions.count; id++) {
		if (!context->used.functions[id])
			continue;
		const struct profile_function *function = &profile->functions.items[id];
		insert_number(rows, id);
		insert_nonzero(rows, function->image);
		insert_text(rows, function->name);
		insert_text(rows, function->mangled);
		insert_nonzero(rows, function->start);
		insert_text(rows, function->file);
		insert_nonzero(rows, function->line);
		insert_self_and_total(rows, &sums[id]);
		insert_number(rows, sums[id].self.waiting_samples);
		insert_number(rows, sums[id].total.waiting_samples);
		insert_if(rows, rows_have_calls(profile, ROW_FUNCTION), sums[id].calls);
		insert_text(rows, function->language);
		insert_number(rows, function->is_runtime);
	}
}

static void fill_places(struct inserter *rows, struct fill_context *context)
{
	for (size_t id = 1; id < context->profile->places.count; id++) {
		if (!context->used.places[id])
			continue;
		const struct profile_place *place = &context->profile->places.items[id];
		insert_number(rows, id);
		insert_number(rows, place->function);
		insert_nonzero(rows, place->outer);
		insert_number(rows, place->address);
		insert_text(rows, place->file);
		insert_nonzero(rows, place->line);
		insert_number(rows, place->is_return);
	}
}

static void fill_tasks(struct inserter *rows, struct fill_context *context)
{
	const struct profile *profile = context->profile;
	AUTO_FREE struct sum *sums = xcalloc(profile->tasks.count, sizeof(*sums));
	vector_for_each(entry, &profile->entries)
		sum_add(&sums[entry->task], entry->sum);
	for (size_t id = 1; id < profile->tasks.count; id++) {
		if (!context->used.tasks[id])
			continue;
		const struct profile_task *task = &profile->tasks.items[id];
		insert_number(rows, id);
		insert_number(rows, task->pid);
		insert_number(rows, task->tid);
		insert_text(rows, task->process_comm);
		insert_text(rows, task->comm);
		insert_number(rows, sums[id].samples);
		insert_number(rows, sums[id].weight);
		insert_number(rows, sums[id].waiting_samples);
	}
}

static void fill_line_sums(struct inserter *rows, struct fill_context *context)
{
	if (context->profile->exact.has_contexts)
		return; // their frames are whole functions
	AUTO(rows_free) struct rows lines = rows_sum(context->profile, ROW_LINE);
	vector_for_each(line, &lines) {
		insert_number(rows, line->item);
		insert_self_and_total(rows, line);
	}
}

// The call graph between functions. Totals come from the stacks, and calls from exact counts.
static void fill_edges(struct inserter *rows, struct fill_context *context)
{
	struct arc_request request = { ARCS_BY_FUNCTION, .with_exact_calls = true };
	AUTO(arcs_free) struct arcs arcs = arcs_sum(context->profile, request);
	vector_for_each(arc, &arcs) {
		insert_number(rows, arc->caller);
		insert_number(rows, arc->callee);
		insert_nonzero(rows, arc->total.samples);
		insert_if(rows, arc->total.samples, arc->total.weight);
		insert_nonzero(rows, arc->calls);
	}
}

static void fill_costs(struct inserter *rows, struct fill_context *context)
{
	vector_for_each(cost, &context->profile->exact.costs) {
		insert_number(rows, cost->place);
		insert_number(rows, cost->count);
	}
}

static void fill_arcs(struct inserter *rows, struct fill_context *context)
{
	vector_for_each(arc, &context->profile->exact.arcs) {
		insert_nonzero(rows, arc->site);
		insert_number(rows, profile_real_function(context->profile, arc->callee));
		insert_number(rows, arc->calls);
		insert_number(rows, arc->inclusive);
	}
}

static void fill_branches(struct inserter *rows, struct fill_context *context)
{
	vector_for_each(branch, &context->profile->exact.branches) {
		insert_number(rows, branch->from);
		insert_number(rows, branch->to);
		insert_text(rows, branch_kind_names[branch->kind]);
		insert_number(rows, branch->count);
		insert_number(rows, branch->executions ?: branch->count);
	}
}

static void fill_runs(struct inserter *rows, struct fill_context *context)
{
	vector_for_each(run, &context->profile->exact.runs) {
		insert_number(rows, run->first);
		insert_number(rows, run->from);
		insert_number(rows, run->size);
		insert_text(rows, run->kind ? branch_kind_names[run->kind] : NULL);
		insert_number(rows, run->count);
	}
}

static const struct {
	const char *name;
	table_filler *fill;
	bool needs_timeline;
} tables[] = {
	{ "facts", fill_facts },
	{ "notes", fill_notes },
	{ "images", fill_images },
	{ "code", fill_code },
	{ "places", fill_places },
	{ "stacks", fill_stacks },
	{ "tasks", fill_tasks },
	{ "sums", fill_sums },
	{ "line_sums", fill_line_sums },
	{ "edges", fill_edges },
	{ "folded", fill_folded },
	{ "samples", fill_samples, .needs_timeline = true },
	{ "waits", fill_waits, .needs_timeline = true },
	{ "syscalls", fill_syscalls, .needs_timeline = true },
	{ "syscall_sums", fill_syscall_sums, .needs_timeline = true },
	{ "costs", fill_costs },
	{ "arcs", fill_arcs },
	{ "branches", fill_branches },
	{ "runs", fill_runs },
};
_Static_assert(ARRAY_LEN(tables) <= 8 * sizeof(table_set), "a table has no bit");

table_set tables_named(const char *name)
{
	array_for_each(table, tables) {
		if (string_equal(table->name, name))
			return 1u << (table - tables);
	}
	return 0;
}

bool tables_need_timeline(table_set wanted)
{
	array_for_each(table, tables) {
		if (table->needs_timeline && wanted & tables_named(table->name))
			return true;
	}
	return false;
}

static void fill_context_deinit(struct fill_context *context)
{
	used_ids_free(&context->used);
	free(context->stack_ids);
}

struct error *tables_fill(sqlite3 *db, const struct profile *profile, table_set wanted)
{
	struct profile both_sides = *profile;
	bool has_wakers = profile->facts.keeps_wakers && profile->waits.count > 1;
	if (has_wakers) {
		both_sides.entries = (typeof(both_sides.entries)){ 0 };
		vector_for_each(entry, &profile->entries)
			vector_push(&both_sides.entries, *entry);
		waits_list_both_sides(&both_sides);
	}
	AUTO_FREE struct profile_entry *own_entries = has_wakers ? both_sides.entries.items : NULL;
	// Even if every sample passed the filters, only wakers may use some of the definitions.
	bool is_whole = profile_is_whole(profile) && (!profile->facts.has_wakes || has_wakers);
	AUTO(fill_context_deinit)
	struct fill_context context = { profile, &both_sides,
					used_ids_of(&both_sides,
						    is_whole ? USED_OR_NOT : USED_BY_ANY_COUNT) };
	TRY(database_execute(db, "BEGIN"));
	array_for_each(table, tables) {
		if (!(wanted & tables_named(table->name)))
			continue;
		struct inserter rows = insert_begin(db, table->name);
		table->fill(&rows, &context);
		TRY(insert_end(&rows));
	}
	return database_execute(db, "COMMIT");
}
