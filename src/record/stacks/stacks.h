// Interns stacks: each distinct frame and each distinct chain of frames is written once, so the
// capture and sonde's memory grow with their number, not with the length of the recording. Use it
// from the recording thread.
#pragma once

#include "record/names/namer.h"
#include "record/stacks/frames.h"
#include "record/tasks/tasks.h"

// The key of a stack: its parent, and its last frame's image and address. The key of a frame has a
// parent of 0. stacks_add_frame() uses an image of 0, and the frame's id as the address.
struct stack_key {
	uint32_t parent, image;
	uint64_t address; // address << 1 | is_return
};

static inline khint_t stack_key_hash(struct stack_key key)
{
	return hash_u64(key.address + key_pair(key.image, key.parent) * 0x9e3779b97f4a7c15);
}

static inline bool stack_key_equal(struct stack_key a, struct stack_key b)
{
	return a.parent == b.parent && a.image == b.image && a.address == b.address;
}

DEFINE_KEYED_MAP(stack_map, struct stack_key, uint32_t, stack_key_hash, stack_key_equal)

struct stacks {
	struct capture_writer *writer; // all three are borrowed
	struct binary_set *binaries;
	struct namer *namer;
	struct scripts scripts;
	struct stack_map frames, nodes;
};

void stacks_deinit(struct stacks *stacks);

// Each returns the stack `parent` with more frames on it. Frames are given innermost first.
uint32_t stacks_add_native(struct stacks *stacks, uint32_t parent, struct process *process,
			   const struct unwind_frame *frames, size_t depth);
uint32_t stacks_add_list(struct stacks *stacks, uint32_t parent, struct process *process,
			 const struct frame_list *list);
// `frames` holds 64-bit addresses.
uint32_t stacks_add_kernel(struct stacks *stacks, uint32_t parent, struct span frames);
// By a frame's id, which is all that identifies generated code or a place in a script.
uint32_t stacks_add_frame(struct stacks *stacks, uint32_t parent, uint32_t frame);

// These write the frame or the mapping to the capture, unless it is there already.
uint32_t stacks_frame(struct stacks *stacks, struct binary *binary, uint64_t address);
void stacks_store_mapping(struct stacks *stacks, const struct process *process,
			  struct mapping *mapping);
