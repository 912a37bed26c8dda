// Draws a tree as a flame graph: one SVG file that needs no other, with the root at the top.
//
// The picture is complete as written. Its script, flame.js, adds zooming and searching.
#pragma once

#include "profile/sum/tree.h"
#include "view/text/output.h"
#include "view/text/text.h"

// The screen for which to lay out `header`.
extern const struct screen flame_screen;

// A colour, and what it means.
struct flame_colour {
	const char *style; // a class in flame.css
	const char *meaning;
};

// What a frame shows. None of its text is escaped yet.
struct flame_label {
	struct buffer name;
	struct buffer details; // one line
	const char *image; // NULL or empty if it has none
	const char *language; // of its function, as in a profile
	size_t colour; // an index in `colours`
	uint64_t before; // in a comparison: the part of its width that is the first profile's
};

struct flame {
	const struct tree *tree; // a frame is as wide as its node's total weight
	const char *title;
	const char *header; // whole lines
	const struct flame_colour *colours; // at most 32; the legend has those that are used
	bool is_comparison;
	// Fills in an empty label. It is called only for the nodes that are drawn.
	void (*describe)(const void *context, uint32_t node, struct flame_label *label);
	const void *context;
};

void flame_write(struct output *out, const struct flame *flame);
