// The branches of several captures, for profile-guided optimisers. Addresses are each image's own,
// so that all processes add up, and branches that the kernel caused are left out. Use it from one
// thread.
//
// If a step has `follows` set, the code from the previous step's target to this step's source ran
// straight through. It is not set after a gap, a signal's entry or return, or a filtered branch.
#pragma once

#include "profile/exact/branch_trace.h"
#include "profile/key.h"

struct walk_image {
	struct capture_image file; // its path is borrowed from a trace
	bool is_selected; // by the filter on images; true if there is no filter
	// Each part of it that ran, as the first process to run that part had it mapped.
	VECTOR(struct capture_mapping) mappings;
};

struct walk_address {
	uint32_t image;
	uint64_t address;
};

struct walk_edge {
	struct walk_address from, to;
	bool is_conditional, is_mispredicted; // only hardware records mispredictions
	bool leaves_stub, leaves_nameless; // its source is in a PLT stub, or has no symbol
	bool is_local; // it stays within one call of one function
};

struct walk_step {
	uint32_t thread; // a small number, which a later capture uses again
	uint32_t edge;
	bool follows;
};

struct branch_walk {
	// Item 0 of these two stands for "none". The edges grow as the walk goes on.
	VECTOR(struct walk_image) images;
	VECTOR(struct walk_edge) edges;
	VECTOR(struct branch_trace) traces;
	bool has_image_filter;

	// The rest is private.
	struct branch_selection selection;
	size_t current;
	struct key_map edge_ids;
	struct id_map edge_of_runs, thread_of_tid; // for the current trace
	VECTOR(uint64_t) next_indexes; // by thread
	uint32_t tid, thread; // of the latest step
};

// Opens all the files of `request`. The walk must not move, and must be closed even if this fails.
MUST_USE struct error *branch_walk_open(struct branch_walk *walk,
					const struct profile_request *request);
void branch_walk_close(struct branch_walk *walk);

bool branch_walk_next(struct branch_walk *walk, struct walk_step *ret);
