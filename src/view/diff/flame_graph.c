// A comparison as a flame graph. A frame is as wide as both its sides together, so code that has
// gone is as plain to see as code that is new.
#include "view/diff/comparison.h"
#include "view/diff/words.h"
#include "view/flame/flame.h"

enum tone {
	TONE_UP,
	TONE_UP_OVERALL,
	TONE_DOWN,
	TONE_DOWN_OVERALL,
	TONE_GONE,
	TONE_DRIFT,
	TONE_NOISE,
};

static const struct flame_tone tones[] = {
	[TONE_UP] = { "up", "more in B" },
	[TONE_UP_OVERALL] = { "up-overall", "more, over all its stacks" },
	[TONE_DOWN] = { "down", "less in B" },
	[TONE_DOWN_OVERALL] = { "down-overall", "less, over all its stacks" },
	[TONE_GONE] = { "gone", "gone" },
	[TONE_DRIFT] = { "drift", "drift" },
	[TONE_NOISE] = { "other", "same or noise" },
};

struct subject {
	const struct diff *diff;
	const struct diff_rows *stacks, *functions;
};

static enum tone tone_of(const struct subject *subject, const struct diff_row *row)
{
	const struct change *change = change_is_real(&row->total) ? &row->total : &row->self;
	if (change->verdict == VERDICT_UP)
		return TONE_UP;
	if (change->verdict == VERDICT_DOWN)
		return row->total.samples[AFTER] ? TONE_DOWN : TONE_GONE;
	// A function's change may be spread too thinly for any one stack to prove it.
	enum verdict overall = subject->functions->items[row->item].total.verdict;
	if (overall == VERDICT_UP && change_delta(&row->total) > 0)
		return TONE_UP_OVERALL;
	if (overall == VERDICT_DOWN && change_delta(&row->total) < 0)
		return TONE_DOWN_OVERALL;
	return row->total.verdict == VERDICT_DRIFT ? TONE_DRIFT : TONE_NOISE;
}

static void describe(const void *context, uint32_t node, struct flame_label *label)
{
	const struct subject *subject = context;
	const struct diff *diff = subject->diff;
	const struct diff_row *row = &subject->stacks->items[node];
	const struct change *whole = &diff->scale.whole;
	if (node)
		words_put_function(&label->name, diff, row->item);
	else
		buffer_puts(&label->name, "all");
	label->image = match_image_name(&diff->match, diff->match.functions.items[row->item].image);
	label->tone = tone_of(subject, row);
	label->before = row->total.weight[BEFORE];

	words_put_change(&label->details, diff, &row->total);
	buffer_printf(&label->details, ", %s; share %s -> %s",
		      words_verdict(diff, row->total.verdict),
		      phrase_percent(change_percent(&row->total, whole, BEFORE)).text,
		      phrase_percent(change_percent(&row->total, whole, AFTER)).text);
	if (row->self.verdict != VERDICT_SAME)
		buffer_printf(&label->details, "; self %s, %s", phrase_delta(diff, &row->self).text,
			      words_verdict(diff, row->self.verdict));
}

static struct tree tree_of_both(const struct diff_rows *stacks)
{
	struct tree tree = { 0 };
	vector_resize(&tree.nodes, stacks->count);
	// Scaled weights are rounded, so the totals are summed afresh to make children fit.
	for (size_t i = stacks->count; i--;) {
		const struct diff_row *row = &stacks->items[i];
		struct tree_node *node = &tree.nodes.items[i];
		node->parent = row->parent;
		node->item = row->item;
		node->total.weight += row->self.weight[BEFORE] + row->self.weight[AFTER];
		if (i)
			sum_add(&tree.nodes.items[row->parent].total, node->total);
	}
	return tree;
}

void comparison_write_svg(struct output *out, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diff;
	AUTO(tree_free) struct tree tree = tree_of_both(comparison->rows);
	AUTO(diff_rows_free) struct diff_rows functions = diff_sum(diff, DIFF_FUNCTION);
	AUTO_BUFFER struct buffer header = { 0 };
	words_put_header(&header, &flame_screen, diff);
	buffer_puts(&header, "Widths    A and B together\n");
	AUTO_FREE char *title =
		xasprintf("%s against %s", diff->request.names[AFTER], diff->request.names[BEFORE]);
	struct subject subject = { diff, comparison->rows, &functions };
	flame_write(out, &(struct flame){ .tree = &tree,
					  .title = title,
					  .header = buffer_text(&header),
					  .tones = tones,
					  .is_comparison = true,
					  .describe = describe,
					  .context = &subject });
}
