#include "profile/sum/tree.h"

// Omitting fewer rows than this is not worth making the reader look for them.
#define MIN_ABRIDGED_ROWS 2

struct tree_builder {
	struct tree tree;
	// Most nodes have one child, so the first of each is found without hashing.
	VECTOR(uint32_t) first_child;
	struct id_map other_children;
};

static struct tree_builder builder_start(void)
{
	struct tree_builder builder = { 0 };
	vector_resize(&builder.tree.nodes, 1);
	vector_resize(&builder.first_child, 1);
	return builder;
}

static struct tree builder_finish(struct tree_builder *builder)
{
	vector_free(&builder->first_child);
	id_map_free(&builder->other_children);
	return builder->tree;
}

static uint32_t child_of(struct tree_builder *builder, uint32_t parent, uint32_t item)
{
	uint32_t *slot = &builder->first_child.items[parent];
	if (*slot && builder->tree.nodes.items[*slot].item != item)
		slot = id_map_put(&builder->other_children, key_pair(parent, item));
	if (*slot)
		return *slot;
	uint32_t child = *slot = builder->tree.nodes.count;
	vector_push(&builder->tree.nodes, (struct tree_node){ .parent = parent, .item = item });
	vector_push(&builder->first_child, 0);
	return child;
}

static uint32_t call_from(struct tree_builder *builder, struct tree_shape shape, uint32_t node,
			  uint32_t function)
{
	uint32_t item = shape.items ? shape.items[function] : function;
	if (shape.fold_recursion && node && builder->tree.nodes.items[node].item == item)
		return node;
	return child_of(builder, node, item);
}

// Whether each stack is part of a selected one. The caller frees the array.
static bool *stacks_in_use(const struct profile *profile)
{
	bool *used = xcalloc(profile->stacks.count, sizeof(*used));
	vector_for_each(entry, &profile->entries)
		used[entry->stack] = true;
	for (size_t i = profile->stacks.count - 1; i > 0; i--)
		used[profile->stacks.items[i].parent] |= used[i];
	return used;
}

struct tree tree_of_calls(const struct profile *profile, struct tree_shape shape)
{
	struct tree_builder builder = builder_start();
	AUTO_FREE bool *used = stacks_in_use(profile);
	uint32_t *node_of = xcalloc(profile->stacks.count, sizeof(*node_of));
	if (used[CAPTURE_ROOT_TRUNCATED])
		node_of[CAPTURE_ROOT_TRUNCATED] = call_from(&builder, shape, 0, PROFILE_TRUNCATED);

	VECTOR(uint32_t) inlined = { 0 }; // the functions of one frame, innermost first
	for (size_t i = CAPTURE_ROOT_LIMIT; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		if (!used[i])
			continue;
		for (uint32_t place = stack->place; place;
		     place = profile->places.items[place].outer)
			vector_push(&inlined, profile->places.items[place].function);
		uint32_t node = node_of[stack->parent];
		while (inlined.count)
			node = call_from(&builder, shape, node, inlined.items[--inlined.count]);
		node_of[i] = node;
	}
	vector_free(&inlined);

	struct tree_node *nodes = builder.tree.nodes.items;
	vector_for_each(entry, &profile->entries) {
		sum_add(&nodes[node_of[entry->stack]].self, entry->sum);
		nodes[node_of[entry->stack]].calls += entry->calls;
	}
	for (size_t i = builder.tree.nodes.count - 1; i > 0; i--) {
		sum_add(&nodes[i].total, nodes[i].self);
		sum_add(&nodes[nodes[i].parent].total, nodes[i].total);
	}
	builder.tree.node_of_stack = node_of;
	return builder_finish(&builder);
}

struct tree tree_of_callers(const struct tree *calls, const bool *marks)
{
	const struct tree_node *nodes = calls->nodes.items;
	// The samples in each node or below it, except those under a deeper marked node.
	AUTO_FREE struct sum *owned = xcalloc(calls->nodes.count, sizeof(*owned));
	struct tree_builder builder = builder_start();
	for (size_t i = calls->nodes.count - 1; i > 0; i--) {
		sum_add(&owned[i], nodes[i].self);
		if (!marks[nodes[i].item]) {
			sum_add(&owned[nodes[i].parent], owned[i]);
			continue;
		}
		sum_add(&builder.tree.nodes.items[0].total, owned[i]);
		uint32_t caller = 0;
		for (uint32_t up = i; up && owned[i].samples; up = nodes[up].parent) {
			caller = child_of(&builder, caller, nodes[up].item);
			sum_add(&builder.tree.nodes.items[caller].self, nodes[i].self);
			sum_add(&builder.tree.nodes.items[caller].total, owned[i]);
			builder.tree.nodes.items[caller].calls += nodes[i].calls;
		}
	}
	return builder_finish(&builder);
}

static int compare_items(const void *left, const void *right, void *context)
{
	const struct tree_node *nodes = context;
	return COMPARE(nodes[*(const uint32_t *)left].item, nodes[*(const uint32_t *)right].item);
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct tree_node *nodes = context;
	const struct tree_node *a = &nodes[*(const uint32_t *)left];
	const struct tree_node *b = &nodes[*(const uint32_t *)right];
	return sum_compare(a->total, b->total) ?: COMPARE(a->item, b->item);
}

uint32_t *tree_order(const struct tree *tree, bool by_item, double least_percent, size_t *ret_count)
{
	size_t count = tree->nodes.count;
	AUTO_FREE uint32_t *first_child = xcalloc(count, sizeof(*first_child));
	AUTO_FREE uint32_t *next_sibling = xcalloc(count, sizeof(*next_sibling));
	for (size_t i = 1; i < count; i++) {
		const struct tree_node *node = &tree->nodes.items[i];
		if (sum_percent(node->total, tree->nodes.items[0].total) < least_percent)
			continue;
		next_sibling[i] = first_child[node->parent];
		first_child[node->parent] = i;
	}

	// Finished nodes fill the array from its start, and waiting ones from its end.
	uint32_t *order = xcalloc(count, sizeof(*order));
	size_t finished = 0, waiting = count;
	for (uint32_t node = 0;; node = order[finished++] = order[waiting++]) {
		size_t children = 0;
		for (uint32_t child = first_child[node]; child;
		     child = next_sibling[child], children++)
			order[--waiting] = child;
		if (children > 1)
			qsort_r(order + waiting, children, sizeof(*order),
				by_item ? compare_items : compare_totals, tree->nodes.items);
		if (waiting == count)
			break;
	}
	*ret_count = finished;
	return order;
}

struct rows tree_rows(const struct tree *tree, double least_percent)
{
	size_t count;
	AUTO_FREE uint32_t *order = tree_order(tree, false, least_percent, &count);
	AUTO_FREE uint32_t *depth_below = xcalloc(tree->nodes.count, sizeof(*depth_below));
	struct rows rows = { .kind = ROW_FUNCTION };
	for (size_t i = 0; i < count; i++) {
		const struct tree_node *node = &tree->nodes.items[order[i]];
		uint32_t depth = depth_below[node->parent];
		depth_below[order[i]] = depth + 1;
		vector_push(&rows, (struct row){ node->item, depth, node->self, node->total,
						 .calls = node->calls });
	}
	return rows;
}

// A row and its descendants, if each has at most one child. Equal chains of functions have equal
// ids.
struct chain {
	uint32_t id; // from 1; 0 if the descendants branch
	uint32_t below;
};

static struct chain *find_chains(const struct rows *rows)
{
	AUTO(id_map_free) struct id_map ids = { 0 };
	struct chain *chains = xcalloc(rows->count + 1, sizeof(*chains));
	for (size_t i = rows->count; i--;) {
		const struct row *row = &rows->items[i];
		struct chain rest = { 0 };
		if (i + 1 < rows->count && row[1].depth > row->depth) {
			rest = (struct chain){ chains[i + 1].id, chains[i + 1].below + 1 };
			size_t after = i + 1 + rest.below;
			if (!rest.id ||
			    (after < rows->count && rows->items[after].depth > row->depth))
				continue;
		}
		uint32_t *id = id_map_put(&ids, key_pair(row->item, rest.id));
		*id = *id ?: map_count(&ids);
		chains[i] = (struct chain){ *id, rest.below };
	}
	return chains;
}

void tree_abridge(struct rows *rows)
{
	AUTO_FREE struct chain *chains = find_chains(rows);
	AUTO_FREE bool *shown = xcalloc(rows->count + 1, sizeof(*shown));
	size_t kept = 0;
	for (size_t i = 0; i < rows->count; i++) {
		struct row row = rows->items[i];
		row.abridged = shown[chains[i].id] && chains[i].below >= MIN_ABRIDGED_ROWS;
		shown[chains[i].id] = true;
		rows->items[kept++] = row;
		i += row.abridged ? chains[i].below : 0;
	}
	rows->count = kept;
}

void tree_free(struct tree *tree)
{
	vector_free(&tree->nodes);
	free(tree->node_of_stack);
}
