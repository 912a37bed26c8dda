// A comparison as JSON or CSV, for scripts.
#include "view/diff/comparison.h"
#include "view/diff/describe.h"
#include "view/diff/gate_reasons.h"
#include "view/facts/facts.h"
#include "view/text/fields.h"

static const char *const verdicts[] = {
	[VERDICT_SAME] = "same", [VERDICT_NOISE] = "noise", [VERDICT_DRIFT] = "drift",
	[VERDICT_UP] = "up",	 [VERDICT_DOWN] = "down",
};

struct change_keys {
	const char *weight[SIDES], *samples[SIDES], *percent[SIDES], *delta, *verdict;
};

#define CHANGE_KEYS(name)                                                                         \
	{                                                                                         \
		{ name "_a", name "_b" }, { name "_samples_a", name "_samples_b" },               \
			{ name "_percent_a", name "_percent_b" }, name "_change", name "_verdict" \
	}

static const struct change_keys self_keys = CHANGE_KEYS("self");
static const struct change_keys total_keys = CHANGE_KEYS("total");

static void put_change(struct fields *fields, const struct change_keys *keys,
		       const struct change *change, const struct change *whole)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		fields_number(fields, keys->weight[side], change->weight[side]);
	if (fields_key(fields, keys->delta))
		buffer_put_signed(fields->out,
				  (int64_t)(change->weight[AFTER] - change->weight[BEFORE]));
	fields_text(fields, keys->verdict, verdicts[change->verdict]);
	for (enum side side = BEFORE; side < SIDES; side++)
		fields_percent(fields, keys->percent[side], change_percent(change, whole, side));
	for (enum side side = BEFORE; side < SIDES; side++)
		fields_number(fields, keys->samples[side], change->samples[side]);
}

// From the outermost frame: a list in JSON, and joined by semicolons in CSV.
static void put_stack(struct fields *fields, const struct comparison *c, const struct diff_row *row)
{
	VECTOR(const char *) names = { 0 };
	for (; row->item; row = &c->rows->items[row->parent])
		vector_push(&names, c->diff->match.functions.items[row->item].name);
	if (fields->syntax == FIELDS_JSON) {
		struct json json = { fields->out, .has_items = true };
		json_array(&json, "stack");
		while (names.count--)
			json_text(&json, NULL, names.items[names.count]);
		json_end(&json);
	} else {
		AUTO_BUFFER struct buffer text = { 0 };
		while (names.count--) {
			buffer_puts(&text, names.items[names.count]);
			buffer_puts(&text, names.count ? ";" : "");
		}
		fields_text(fields, "stack", buffer_text(&text));
	}
	vector_free(&names);
}

static void put_row(struct fields fields, const struct comparison *c, const struct diff_row *row)
{
	const struct match *match = &c->diff->match;
	uint32_t image = row->item;
	if (c->rows->kind != DIFF_IMAGE) {
		const struct match_function *function = &match->functions.items[row->item];
		fields_text(&fields, "symbol", function->name);
		fields_text(&fields, "file", function->short_file ?: function->file);
		image = function->image;
	}
	fields_text(&fields, "image", match_image_name(match, image));
	put_change(&fields, &self_keys, &row->self, &c->diff->scale.whole);
	put_change(&fields, &total_keys, &row->total, &c->diff->scale.whole);
	if (c->rows->kind == DIFF_STACK)
		put_stack(&fields, c, row);
	if (c->rows->kind != DIFF_IMAGE)
		fields_text(&fields, "language", match->functions.items[row->item].language);
}

static void put_side(struct json *json, const struct diff *diff, enum side side)
{
	json_object(json, side == BEFORE ? "a" : "b");
	json_text(json, "path", diff->request.names[side]);
	facts_put_json(json, &diff->request.profiles[side]->facts);
	json_end(json);
}

static void put_warnings(struct json *json, const struct diff *diff)
{
	AUTO(string_set_free) struct string_set warnings = { 0 };
	diff_collect_warnings(diff, &warnings);
	json_array(json, "notes");
	vector_for_each(warning, &warnings.strings)
		json_text(json, NULL, *warning);
	json_end(json);
}

static void put_reason(struct json *json, const struct gate_reason *reason)
{
	static const char *const captures[SIDES + 1] = { "a", "b" };
	json_object(json, NULL);
	json_text(json, "kind", reason->kind);
	json_text(json, "capture", captures[reason->side]);
	json_text(json, "cause", reason->error->cause);
	json_text(json, "remedy", reason->error->remedy);
	json_end(json);
}

static void put_gate(struct json *json, const struct diff *diff, const struct gate *gate)
{
	static const char *const results[] = {
		[GATE_PASS] = "pass",
		[GATE_REGRESSION] = "regression",
		[GATE_CANNOT_TELL] = "cannot_tell",
	};
	json_object(json, "gate");
	json_text(json, "result", results[gate->result]);
	json_percent(json, "limit_percent", gate->limit_percent);
	if (gate->result != GATE_CANNOT_TELL)
		json_percent(json, "regression_percent", gate->regression.percent);

	json_array(json, "reasons");
	AUTO(gate_reasons_free) struct gate_reasons reasons = gate_reasons_of(diff, gate);
	vector_for_each(reason, &reasons)
		put_reason(json, reason);
	json_end(json);
	json_end(json);
}

static size_t listed(const struct comparison *c)
{
	return MIN(c->count, c->limit ?: SIZE_MAX);
}

void comparison_write_json(struct output *out, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diff;
	struct json json = json_start(&out->text, JSON_MULTILINE);
	for (enum side side = BEFORE; side < SIDES; side++)
		put_side(&json, diff, side);
	json_text(&json, "unit", diff_facts(diff)->measure.unit_name);
	json_bool(&json, "sampled", diff->scale.is_sampled);
	json_percent(&json, "drift_percent", 100 * diff->scale.drift);
	put_change(&(struct fields){ &out->text, FIELDS_JSON_LINES, .count = 1 }, &total_keys,
		   &diff->scale.whole, &diff->scale.whole);
	put_warnings(&json, diff);
	if (comparison->gate)
		put_gate(&json, diff, comparison->gate);

	json_array(&json, "rows");
	json_multiline(&json);
	for (size_t i = 0; i < listed(comparison) && output_drain(out); i++) {
		json_object(&json, NULL);
		put_row((struct fields){ &out->text, FIELDS_JSON }, comparison,
			&comparison->rows->items[comparison->order[i]]);
		json_end(&json);
	}
	json_end(&json);
	json_finish(&json);
}

void comparison_write_csv(struct output *out, const struct comparison *comparison)
{
	put_row((struct fields){ &out->text, FIELDS_CSV_HEADER }, comparison,
		&(struct diff_row){ 0 });
	buffer_putc(&out->text, '\n');
	for (size_t i = 0; i < listed(comparison) && output_drain(out); i++) {
		put_row((struct fields){ &out->text, FIELDS_CSV }, comparison,
			&comparison->rows->items[comparison->order[i]]);
		buffer_putc(&out->text, '\n');
	}
}
