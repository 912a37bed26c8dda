#include "profile/sum/neighbours.h"

// The calls on one side of the function.
struct side {
	struct rows rows;
	struct id_map numbers; // by function: its row's index plus one
	struct id_map open; // by function: how often its call is on the current path
};

static void pass_call(struct side *side, uint32_t other, const struct tree_node *called,
		      bool entering)
{
	uint32_t *open = id_map_put(&side->open, other);
	if (!entering) {
		--*open;
		return;
	}
	uint32_t *number = id_map_put(&side->numbers, other);
	if (!*number) {
		vector_push(&side->rows, (struct row){ .item = other });
		*number = side->rows.count;
	}
	struct row *row = &side->rows.items[*number - 1];
	sum_add(&row->self, called->self);
	row->calls += called->calls;
	if (!(*open)++)
		sum_add(&row->total, called->total);
}

static struct rows side_finish(struct side *side)
{
	id_map_free(&side->numbers);
	id_map_free(&side->open);
	rows_sort(&side->rows, true);
	return side->rows;
}

struct search {
	const struct tree_node *nodes;
	uint32_t function;
	struct side callers, callees;
};

static void pass_node(struct search *search, uint32_t index, bool entering)
{
	const struct tree_node *node = &search->nodes[index];
	uint32_t caller = search->nodes[node->parent].item;
	if (node->parent && node->item == search->function)
		pass_call(&search->callers, caller, node, entering);
	if (node->parent && caller == search->function)
		pass_call(&search->callees, node->item, node, entering);
}

struct neighbours neighbours_of(const struct tree *calls, uint32_t function)
{
	struct search search = { calls->nodes.items, function };
	size_t count;
	AUTO_FREE uint32_t *order = tree_order(calls, true, 0, &count);
	uint32_t current = 0;
	for (size_t i = 0; i < count; i++) {
		while (current != search.nodes[order[i]].parent) {
			pass_node(&search, current, false);
			current = search.nodes[current].parent;
		}
		current = order[i];
		pass_node(&search, current, true);
	}
	return (struct neighbours){ side_finish(&search.callers), side_finish(&search.callees) };
}

void neighbours_free(struct neighbours *neighbours)
{
	rows_free(&neighbours->callers);
	rows_free(&neighbours->callees);
}
