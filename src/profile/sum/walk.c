#include "profile/sum/walk.h"

struct walk_node {
	struct sum total;
	uint32_t first_child, next_sibling;
};

void walk_stacks(const struct profile *profile, stack_visitor *visit, void *context)
{
	AUTO_FREE struct walk_node *nodes = xcalloc(profile->stacks.count, sizeof(*nodes));
	vector_for_each(entry, &profile->entries)
		sum_add(&nodes[entry->stack].total, entry->sum);
	for (size_t i = profile->stacks.count - 1; i > 0; i--) {
		struct walk_node *parent = &nodes[profile->stacks.items[i].parent];
		if (!nodes[i].total.samples)
			continue;
		sum_add(&parent->total, nodes[i].total);
		nodes[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}

	// The roots are the children of stack 0, so the walk ends when it is back there.
	for (uint32_t stack = 0;;) {
		uint32_t child = nodes[stack].first_child;
		if (child) {
			nodes[stack].first_child = nodes[child].next_sibling;
			visit(context, child, &nodes[child].total, true);
			stack = child;
		} else if (stack) {
			visit(context, stack, &nodes[stack].total, false);
			stack = profile->stacks.items[stack].parent;
		} else {
			return;
		}
	}
}
