// A comparison as JSON or CSV, for scripts.
#include "base/escape.h"
#include "view/diff/comparison.h"
#include "view/diff/gate_words.h"
#include "view/diff/words.h"
#include "view/facts/facts.h"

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
	bool is_json = fields->syntax == FIELDS_JSON;
	AUTO_BUFFER struct buffer text = { 0 };
	while (names.count--) {
		(is_json ? escape_json : buffer_puts)(&text, names.items[names.count]);
		if (names.count)
			buffer_puts(&text, is_json ? ", " : ";");
	}
	vector_free(&names);
	if (!is_json)
		fields_text(fields, "stack", buffer_text(&text));
	else if (fields_key(fields, "stack"))
		buffer_printf(fields->out, "[%s]", buffer_text(&text));
}

static void put_row(struct fields fields, const struct comparison *c, const struct diff_row *row)
{
	const struct match *match = &c->diff->match;
	uint32_t image = row->item;
	if (c->rows->kind != DIFF_IMAGE) {
		const struct match_function *function = &match->functions.items[row->item];
		fields_text(&fields, "symbol", function->name);
		fields_text(&fields, "file", function->file);
		image = function->image;
	}
	fields_text(&fields, "image", match_image_name(match, image));
	put_change(&fields, &self_keys, &row->self, &c->diff->scale.whole);
	put_change(&fields, &total_keys, &row->total, &c->diff->scale.whole);
	if (c->rows->kind == DIFF_STACK)
		put_stack(&fields, c, row);
}

static void put_side(struct fields *fields, const struct diff *diff, enum side side)
{
	struct fields own = { fields->out, FIELDS_JSON };
	fields_key(fields, side == BEFORE ? "a" : "b");
	buffer_putc(fields->out, '{');
	fields_text(&own, "path", diff->request.names[side]);
	facts_put_fields(&own, &diff->request.profiles[side]->facts);
	buffer_putc(fields->out, '}');
}

static void put_caveats(struct fields *fields, const struct diff *diff)
{
	AUTO(string_set_free) struct string_set caveats = { 0 };
	words_find_caveats(diff, &caveats);
	fields_key(fields, "notes");
	buffer_putc(fields->out, '[');
	vector_for_each(caveat, &caveats.strings) {
		buffer_puts(fields->out, caveat == caveats.strings.items ? "" : ", ");
		escape_json(fields->out, *caveat);
	}
	buffer_putc(fields->out, ']');
}

static void put_reason(struct buffer *out, const struct gate_reason *reason)
{
	static const char *const captures[SIDES + 1] = { "a", "b" };
	struct fields fields = { out, FIELDS_JSON };
	buffer_putc(out, '{');
	fields_text(&fields, "kind", reason->kind);
	fields_text(&fields, "capture", captures[reason->side]);
	fields_text(&fields, "cause", reason->error->cause);
	fields_text(&fields, "remedy", reason->error->remedy);
	buffer_putc(out, '}');
}

static void put_gate(struct fields *fields, const struct diff *diff, const struct gate *gate)
{
	static const char *const results[] = {
		[GATE_PASS] = "pass",
		[GATE_REGRESSION] = "regression",
		[GATE_CANNOT_TELL] = "cannot_tell",
	};
	struct fields own = { fields->out, FIELDS_JSON };
	fields_key(fields, "gate");
	buffer_putc(fields->out, '{');
	fields_text(&own, "result", results[gate->result]);
	fields_percent(&own, "limit_percent", gate->limit_percent);
	if (gate->result != GATE_CANNOT_TELL)
		fields_percent(&own, "regression_percent", gate->regression.percent);
	fields_key(&own, "reasons");
	buffer_putc(fields->out, '[');
	AUTO(gate_reasons_free) struct gate_reasons reasons = gate_reasons_of(diff, gate);
	vector_for_each(reason, &reasons) {
		buffer_puts(fields->out, reason == reasons.items ? "" : ", ");
		put_reason(fields->out, reason);
	}
	buffer_puts(fields->out, "]}");
}

static size_t listed(const struct comparison *c)
{
	return MIN(c->count, c->limit ?: SIZE_MAX);
}

void comparison_write_json(struct output *out, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diff;
	struct fields fields = { &out->text, FIELDS_JSON_LINES };
	buffer_putc(&out->text, '{');
	for (enum side side = BEFORE; side < SIDES; side++)
		put_side(&fields, diff, side);
	fields_text(&fields, "unit", diff_facts(diff)->measure.unit_name);
	fields_flag(&fields, "sampled", diff->scale.is_sampled);
	fields_percent(&fields, "drift_percent", 100 * diff->scale.drift);
	put_change(&fields, &total_keys, &diff->scale.whole, &diff->scale.whole);
	put_caveats(&fields, diff);
	if (comparison->gate)
		put_gate(&fields, diff, comparison->gate);
	fields_key(&fields, "rows");
	buffer_putc(&out->text, '[');
	for (size_t i = 0; i < listed(comparison) && output_drain(out); i++) {
		buffer_puts(&out->text, i ? ",\n    {" : "\n    {");
		put_row((struct fields){ &out->text, FIELDS_JSON }, comparison,
			&comparison->rows->items[comparison->order[i]]);
		buffer_putc(&out->text, '}');
	}
	buffer_puts(&out->text, "\n  ]\n}\n");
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
