#include "view/flame/layout.h"

// A tenth of a pixel, which leaves something to zoom in on.
#define MIN_WIDTH_PERCENT 0.01
// With more, a browser is slow to open the file and to zoom.
#define MAX_BOXES 15000
// The levels that are kept at each end of a deep stack.
#define END_ROWS 150

struct node_layout {
	uint64_t next_start; // for its next child
	uint32_t row;
	uint32_t height; // the levels below it
	bool is_elided;
};

static void place(const struct tree *tree, struct flame_layout *layout)
{
	const struct tree_node *nodes = tree->nodes.items;
	size_t count;
	AUTO_FREE uint32_t *order = tree_order(tree, false, MIN_WIDTH_PERCENT, &count);
	AUTO_FREE struct node_layout *placed = xcalloc(tree->nodes.count, sizeof(*placed));
	for (size_t i = count; i--;) {
		struct node_layout *parent = &placed[nodes[order[i]].parent];
		parent->height = MAX(parent->height, placed[order[i]].height + 1);
	}

	vector_push(&layout->boxes, (struct flame_box){ 0 });
	for (size_t i = 0; i < count; i++) {
		struct node_layout *own = &placed[order[i]],
				   *parent = &placed[nodes[order[i]].parent];
		struct flame_box box = { order[i], parent->row + 1, parent->next_start };
		parent->next_start += nodes[box.node].total.weight;
		own->next_start = box.start;
		own->is_elided = box.row > END_ROWS && own->height >= END_ROWS;
		bool is_merged = own->is_elided && parent->is_elided;
		own->row = box.row - is_merged;
		// A placeholder for a single level would save nothing.
		box.elided =
			own->is_elided && own->height > END_ROWS ? own->height - END_ROWS + 1 : 0;
		if (!is_merged)
			vector_push(&layout->boxes, box);
	}
}

// A parent comes before its children in this order, so any prefix of the order is a tree.
static int compare_widths(const void *left, const void *right, void *context)
{
	const struct tree_node *nodes = context;
	const struct flame_box *a = left, *b = right;
	return COMPARE(nodes[b->node].total.weight, nodes[a->node].total.weight) ?:
		       COMPARE(a->row, b->row)					 ?:
		       COMPARE(a->start, b->start);
}

static int compare_places(const void *left, const void *right)
{
	const struct flame_box *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->row, b->row);
}

struct flame_layout flame_lay_out(const struct tree *tree)
{
	struct flame_layout layout = { 0 };
	if (!tree->nodes.items[0].total.weight)
		return layout;
	place(tree, &layout);
	if (layout.boxes.count > MAX_BOXES) {
		qsort_r(layout.boxes.items, layout.boxes.count, sizeof(*layout.boxes.items),
			compare_widths, tree->nodes.items);
		layout.boxes.count = MAX_BOXES;
		vector_sort(&layout.boxes, compare_places);
	}
	vector_for_each(box, &layout.boxes)
		layout.rows = MAX(layout.rows, box->row + 1);
	layout.left_out = tree->nodes.count - layout.boxes.count;
	return layout;
}
