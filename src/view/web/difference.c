// The comparison with an earlier capture, computed here so that the page agrees with `sonde diff`.

#include "view/diff/describe.h"
#include "view/web/payload.h"

// A stack with less than 1 / FINEST_PART of the whole counts only in its caller.
#define FINEST_PART 100000

static void put_summary(struct json *json, const struct diff *diff)
{
	AUTO_BUFFER struct buffer header = { 0 };
	diff_put_header(&header, &(struct screen){ SIZE_MAX, .unicode = true }, diff);
	buffer_printf(&header, "Engines   %s and %s\n", diff_facts(diff)->meta.engine,
		      diff->request.profiles[AFTER]->facts.meta.engine);
	buffer_text(&header);
	json_array(json, "summary");
	for (char *rest = header.data, *line; (line = strsep(&rest, "\n"));) {
		if (*line)
			payload_put_text(json, NULL, line);
	}
	json_end(json);
	json_array(json, "verdicts");
	for (enum verdict verdict = VERDICT_SAME; verdict <= VERDICT_DOWN; verdict++)
		payload_put_text(json, NULL, diff_verdict_text(diff, verdict));
	json_end(json);
}

static void put_functions(struct json *json, const struct payload *p)
{
	const struct match *match = &p->diff->match;
	AUTO_FREE uint32_t *current_ids = xcalloc(match->functions.count, sizeof(*current_ids));
	for (size_t number = p->functions.ids.count; --number;)
		current_ids[match->function_of[AFTER][p->functions.ids.items[number]]] = number;
	json_array(json, "currentIds");
	for (size_t id = 0; id < match->functions.count; id++)
		json_uint(json, NULL, current_ids[id]);
	json_end(json);
	json_array(json, "functions");
	for (size_t id = 0; id < match->functions.count; id++) {
		const struct match_function *function = &match->functions.items[id];
		payload_put_function(
			json, &(struct payload_function){ function->name ?: "", function->file,
							  match_where(match, id),
							  function->language, ORIGIN_NONE });
	}
	json_end(json);
}

static void put_row(struct json *json, const struct diff_row *row, uint32_t parent)
{
	json_array(json, NULL);
	json_uint(json, NULL, row->item);
	json_uint(json, NULL, parent);
	const struct change *changes[] = { &row->self, &row->total };
	array_for_each(change, changes) {
		json_array(json, NULL);
		json_uint(json, NULL, (*change)->weight[BEFORE]);
		json_uint(json, NULL, (*change)->weight[AFTER]);
		json_uint(json, NULL, (*change)->verdict);
		json_end(json);
	}
	json_end(json);
}

static void put_table(struct json *json, const struct diff *diff)
{
	AUTO(diff_rows_free) struct diff_rows rows = diff_sum(diff, DIFF_FUNCTION);
	size_t count;
	AUTO_FREE uint32_t *order = diff_order(&rows, false, &count);
	json_array(json, "rows");
	for (size_t i = 0; i < count; i++)
		put_row(json, &rows.items[order[i]], 0);
	json_end(json);
}

static uint64_t width_of(const struct diff_row *row)
{
	return row->total.weight[BEFORE] + row->total.weight[AFTER];
}

static void put_tree(struct json *json, const struct diff *diff)
{
	AUTO(diff_rows_free) struct diff_rows rows = diff_sum(diff, DIFF_STACK);
	AUTO_FREE uint32_t *number = xcalloc(rows.count, sizeof(*number));
	json_array(json, "nodes");
	for (uint32_t i = 0, count = 0; i < rows.count; i++) {
		const struct diff_row *row = &rows.items[i];
		bool has_parent = !row->parent || number[row->parent];
		if (i && (!has_parent || width_of(row) <= width_of(rows.items) / FINEST_PART))
			continue;
		number[i] = count++;
		put_row(json, row, number[row->parent]);
	}
	json_end(json);
}

void payload_put_difference(struct json *json, const struct payload *payload)
{
	json_object(json, "difference");
	put_summary(json, payload->diff);
	put_functions(json, payload);
	put_table(json, payload->diff);
	put_tree(json, payload->diff);
	json_end(json);
}
