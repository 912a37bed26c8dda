// Where the frames of a flame graph go. However large or deep the tree, their number is bounded.
//
// A frame that is too narrow is left out, and its width stays in its parent. A very deep stack
// keeps its outermost and innermost frames, and one frame stands for all those between.
#pragma once

#include "profile/sum/tree.h"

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

struct flame_layout flame_lay_out(const struct tree *tree);

static inline void flame_layout_free(struct flame_layout *layout)
{
	vector_free(&layout->boxes);
}
