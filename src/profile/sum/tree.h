// A profile as a tree of calls, in which an inlined function is a call like any other.
//
// Node 0 is the root, with the total of all and no item. A node's parent has a smaller index.
// Nothing here recurses, so a stack may have any depth.
#pragma once

#include "profile/sum/rows.h"

struct tree_node {
	uint32_t parent;
	uint32_t item; // a function, unless the tree was built with `items`
	struct sum self, total;
	uint64_t calls; // where they were counted
};

struct tree {
	VECTOR(struct tree_node) nodes;
	uint32_t *node_of_stack; // for each stack that has an entry; NULL in a tree of callers
};

struct tree_shape {
	// By function: calls with one parent and one item are one node. NULL keeps functions apart.
	const uint32_t *items;
	bool fold_recursion; // a function that calls itself stays in its node
};

// From the outermost frames down. Truncated stacks hang below PROFILE_TRUNCATED.
struct tree tree_of_calls(const struct profile *profile, struct tree_shape shape);

// From the marked functions up through their callers. Each sample counts once, for the innermost
// marked function in its stack; `self` is the part in which that function itself was running, and
// `calls` are those to that function.
struct tree tree_of_callers(const struct tree *calls, const bool *marks);

// The nodes other than the root, depth first, each after its parent. Siblings go by their items, or
// heaviest first. Leaves out nodes below `least_percent` of the root. The caller frees the indexes.
uint32_t *tree_order(const struct tree *tree, bool by_item, double least_percent,
		     size_t *ret_count);

// The nodes with at least `least_percent` of the root as rows of functions, heaviest first.
struct rows tree_rows(const struct tree *tree, double least_percent);

// Most paths in a tree of callers end alike, on their way out to main. Where a path ends in the
// same unbranched chain of rows as an earlier path, this removes the chain and marks the last row
// kept.
void tree_abridge(struct rows *rows);

void tree_free(struct tree *tree);
