#include "view/flame/flame.h"

#include <inttypes.h>

#include "base/escape.h"
#include "profile/sum/tree.h"

// In pixels. The script fits the width to the window.
#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define LINE_HEIGHT 16
#define BAR_HEIGHT 48
#define BASELINE 12
#define PADDING 3
#define GAP 0.75 // after a frame that is wide enough to spare it
#define COLUMN_WIDTH 7.25 // of the usual monospace fonts, at flame.css's size

#define SHORTEST_LABEL 3
#define MAX_NAME 400

// A tenth of a pixel, which leaves something to zoom in on.
#define MIN_WIDTH_PERCENT 0.01
// With more, a browser is slow to open the file and to zoom.
#define MAX_BOXES 15000
// The levels that are kept at each end of a deep stack.
#define END_ROWS 150

extern const unsigned char flame_script[], flame_style[];
extern const unsigned long flame_script_size, flame_style_size;

const struct screen flame_screen = { .width = 130, .unicode = true };

struct flame_box {
	uint32_t node;
	uint32_t row; // 0 for the root
	uint64_t start; // in weight; its width is the node's total weight
	uint32_t elided; // if not 0, it stands for up to this many levels
};

struct flame_layout {
	VECTOR(struct flame_box) boxes; // depth first, heaviest first; none if the tree is empty
	uint32_t rows;
	size_t left_out; // nodes without a box of their own
};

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

// However large or deep the tree, the number of boxes is bounded. A frame that is too narrow is
// left out, and its width stays in its parent. A very deep stack keeps its outermost and innermost
// frames, and one frame stands for all those between.
static struct flame_layout lay_out(const struct tree *tree)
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

struct painter {
	const struct flame *flame;
	struct buffer frames;
	uint32_t used_colours; // a bit for each
	struct flame_label label;
	struct buffer plain, fitted;
};

static void painter_deinit(struct painter *p)
{
	buffer_free(&p->frames);
	buffer_free(&p->label.name);
	buffer_free(&p->label.details);
	buffer_free(&p->plain);
	buffer_free(&p->fitted);
}

static void put_name(struct painter *p, const char *name, size_t columns)
{
	p->plain.size = p->fitted.size = 0;
	escape_text(&p->plain, name);
	text_name_fitter(p->label.language)(&p->fitted, &flame_screen, buffer_text(&p->plain),
					    columns);
	escape_xml(&p->frames, buffer_text(&p->fitted));
}

static void fill_label(struct painter *p, const struct flame_box *box)
{
	struct flame_label *label = &p->label;
	label->name.size = label->details.size = 0;
	*label = (struct flame_label){ label->name, label->details };
	p->flame->describe(p->flame->context, box->node, label);
	if (box->elided) {
		label->name.size = 0;
		label->image = label->language = NULL;
		buffer_printf(&label->name, "[up to %s]",
			      phrase_counted(box->elided, "more level").text);
	} else {
		p->used_colours |= 1U << label->colour;
	}
}

// The script takes the name from the first line.
static void put_tooltip(struct painter *p)
{
	buffer_puts(&p->frames, "<title>");
	put_name(p, buffer_text(&p->label.name), MAX_NAME);
	if (p->label.image && *p->label.image) {
		buffer_puts(&p->frames, "\nin ");
		put_name(p, p->label.image, MAX_NAME);
	}
	buffer_putc(&p->frames, '\n');
	escape_xml(&p->frames, buffer_text(&p->label.details));
	buffer_puts(&p->frames, "</title>");
}

static void put_frame(struct painter *p, const struct flame_box *box)
{
	const struct tree_node *nodes = p->flame->tree->nodes.items;
	struct buffer *out = &p->frames;
	uint64_t weight = nodes[box->node].total.weight;
	double scale = (WIDTH - 2 * MARGIN) / (double)nodes[0].total.weight;
	double x = MARGIN + scale * (double)box->start, width = scale * (double)weight;
	uint32_t y = box->row * ROW_HEIGHT;

	fill_label(p, box);
	buffer_printf(out, "<g class='%s' data-start='%" PRIu64 "' data-weight='%" PRIu64 "'",
		      box->elided ? "elided" : p->flame->colours[p->label.colour].style, box->start,
		      weight);
	if (p->label.language)
		buffer_puts(out, " data-dotted=''");
	if (p->flame->is_comparison)
		buffer_printf(out, " data-before='%" PRIu64 "'", p->label.before);
	buffer_putc(out, '>');
	put_tooltip(p);
	buffer_printf(out, "<rect x='%.2f' y='%u' width='%.2f' height='%d'/>", x, y,
		      width - MIN(GAP, width / 4), ROW_HEIGHT - 1);
	double columns = (width - 2 * PADDING) / COLUMN_WIDTH;
	if (columns >= SHORTEST_LABEL) {
		buffer_printf(out, "<text x='%.2f' y='%u'>", x + PADDING, y + BASELINE);
		put_name(p, buffer_text(&p->label.name), (size_t)columns);
		buffer_puts(out, "</text>");
	}
	buffer_puts(out, "</g>\n");
}

// The next two functions draw from *y downwards, and advance it.
static void put_lines(struct buffer *out, const char *lines, uint32_t *y)
{
	while (*lines) {
		size_t length = strcspn(lines, "\n");
		AUTO_FREE char *line = xstrndup(lines, length);
		buffer_printf(out, "<text x='%d' y='%u' xml:space='preserve'>", MARGIN,
			      *y + BASELINE);
		escape_xml(out, line);
		buffer_puts(out, "</text>\n");
		lines += length + (lines[length] == '\n');
		*y += LINE_HEIGHT;
	}
}

static void put_legend(struct buffer *out, const struct painter *p, uint32_t *y)
{
	double x = MARGIN;
	*y += LINE_HEIGHT / 2;
	for (uint32_t rest = p->used_colours; rest; rest &= rest - 1) {
		const struct flame_colour *colour = &p->flame->colours[__builtin_ctz(rest)];
		buffer_printf(out,
			      "<g class='%s'><rect x='%.0f' y='%u' width='14' height='14'/>"
			      "<text x='%.0f' y='%u'>%s</text></g>\n",
			      colour->style, x, *y, x + 19, *y + BASELINE, colour->meaning);
		x += COLUMN_WIDTH * (double)(strlen(colour->meaning) + 5);
	}
	*y += LINE_HEIGHT;
}

// Returns its height.
static uint32_t put_header(struct buffer *out, const struct painter *p,
			   const struct flame_layout *layout)
{
	uint32_t y = MARGIN;
	put_lines(out, p->flame->header, &y);
	if (layout->left_out) {
		AUTO_FREE char *line =
			xasprintf("Left out  %s, too narrow or too deep; callers keep their width",
				  phrase_counted(layout->left_out, "frame").text);
		put_lines(out, line, &y);
	}
	put_legend(out, p, &y);
	if (!layout->boxes.count)
		put_lines(out, "There is nothing to draw.", &y);
	return y;
}

static void put_embedded(struct buffer *out, const char *tag, const void *text, size_t size)
{
	buffer_printf(out, "<%s><![CDATA[\n", tag);
	buffer_put(out, text, size);
	buffer_printf(out, "]]></%s>\n", tag);
}

void flame_write(struct output *out, const struct flame *flame)
{
	struct flame_layout layout = lay_out(flame->tree);
	AUTO(painter_deinit) struct painter p = { flame };
	vector_for_each(box, &layout.boxes)
		put_frame(&p, box);
	AUTO_BUFFER struct buffer header = { 0 };
	uint32_t bar_y = put_header(&header, &p, &layout), frames_y = bar_y + BAR_HEIGHT;

	struct buffer *text = &out->text;
	buffer_printf(text,
		      "<?xml version='1.0' encoding='UTF-8'?>\n"
		      "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%u'>\n<title>",
		      WIDTH, frames_y + layout.rows * ROW_HEIGHT + MARGIN);
	escape_xml(text, flame->title);
	buffer_puts(text, "</title>\n");
	put_embedded(text, "style", flame_style, flame_style_size);
	buffer_printf(text,
		      "<rect id='paper' width='100%%' height='100%%'/>\n<g id='header'>\n%s</g>\n",
		      buffer_text(&header));
	buffer_printf(text, "<g id='frames' transform='translate(0 %u)' data-left-out='%zu'>\n",
		      frames_y, layout.left_out);
	buffer_put(text, p.frames.data, p.frames.size);
	buffer_printf(text, "</g>\n<foreignObject id='bar' y='%u' width='100%%' height='%d'/>\n",
		      bar_y, BAR_HEIGHT);
	if (layout.boxes.count)
		put_embedded(text, "script", flame_script, flame_script_size);
	buffer_puts(text, "</svg>\n");
	vector_free(&layout.boxes);
}
