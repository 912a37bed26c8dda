// A comparison as a flame graph. A frame is as wide as both its sides together, so code that has
// gone is as visible as code that is new.
#include "view/diff/comparison.h"
#include "view/diff/describe.h"
#include "view/flame/flame.h"

enum colour {
	COLOUR_UP,
	COLOUR_UP_OVERALL,
	COLOUR_DOWN,
	COLOUR_DOWN_OVERALL,
	COLOUR_GONE,
	COLOUR_DRIFT,
	COLOUR_NOISE,
};

static const struct flame_colour colours[] = {
	[COLOUR_UP] = { "up", "more in B" },
	[COLOUR_UP_OVERALL] = { "up-overall", "more, over all its stacks" },
	[COLOUR_DOWN] = { "down", "less in B" },
	[COLOUR_DOWN_OVERALL] = { "down-overall", "less, over all its stacks" },
	[COLOUR_GONE] = { "gone", "gone" },
	[COLOUR_DRIFT] = { "drift", "drift" },
	[COLOUR_NOISE] = { "other", "same or noise" },
};

struct graph_context {
	const struct diff *diff;
	const struct diff_rows *stacks, *functions;
};

static enum colour colour_of(const struct graph_context *subject, const struct diff_row *row)
{
	const struct change *change = change_is_real(&row->total) ? &row->total : &row->self;
	if (change->verdict == VERDICT_UP)
		return COLOUR_UP;
	if (change->verdict == VERDICT_DOWN)
		return row->total.samples[AFTER] ? COLOUR_DOWN : COLOUR_GONE;
	// A function's change may be spread too thinly for any one stack to prove it.
	enum verdict overall = subject->functions->items[row->item].total.verdict;
	if (overall == VERDICT_UP && change_delta(&row->total) > 0)
		return COLOUR_UP_OVERALL;
	if (overall == VERDICT_DOWN && change_delta(&row->total) < 0)
		return COLOUR_DOWN_OVERALL;
	return row->total.verdict == VERDICT_DRIFT ? COLOUR_DRIFT : COLOUR_NOISE;
}

static void describe(const void *context, uint32_t node, struct flame_label *label)
{
	const struct graph_context *subject = context;
	const struct diff *diff = subject->diff;
	const struct diff_row *row = &subject->stacks->items[node];
	const struct change *whole = &diff->scale.whole;
	if (node)
		diff_put_function(&label->name, diff, row->item);
	else
		buffer_puts(&label->name, "all");
	label->image = match_where(&diff->match, row->item);
	label->language = diff->match.functions.items[row->item].language;
	label->colour = colour_of(subject, row);
	label->before = row->total.weight[BEFORE];

	diff_put_change(&label->details, diff, &row->total);
	buffer_printf(&label->details, ", %s; share %s -> %s",
		      diff_verdict_text(diff, row->total.verdict),
		      phrase_percent(change_percent(&row->total, whole, BEFORE)).text,
		      phrase_percent(change_percent(&row->total, whole, AFTER)).text);
	if (row->self.verdict != VERDICT_SAME)
		buffer_printf(&label->details, "; self %s, %s", phrase_delta(diff, &row->self).text,
			      diff_verdict_text(diff, row->self.verdict));
}

static struct tree tree_of_both(const struct diff_rows *stacks)
{
	struct tree tree = { 0 };
	vector_resize(&tree.nodes, stacks->count);
	// Scaled weights are rounded, so the totals are summed afresh so that children fit in their
	// parents.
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
	diff_put_header(&header, &flame_screen, diff);
	buffer_puts(&header, "Widths    A and B together\n");
	AUTO_FREE char *title =
		xasprintf("%s%s against %s",
			  diff->request.profiles[AFTER]->facts.shows_wakers ? "Wakers: " : "",
			  diff->request.names[AFTER], diff->request.names[BEFORE]);
	struct graph_context subject = { diff, comparison->rows, &functions };
	flame_write(out, &(struct flame){ .tree = &tree,
					  .title = title,
					  .header = buffer_text(&header),
					  .colours = colours,
					  .is_comparison = true,
					  .describe = describe,
					  .context = &subject });
}
