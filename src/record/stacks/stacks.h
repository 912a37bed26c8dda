// Interns stacks: each distinct frame and each distinct chain of frames is written once, so the
// capture grows with their number, not with the length of the recording. Use it from the recording
// thread, except for stacks_find_frames().
#pragma once

#include <pthread.h>

#include "record/names/namer.h"
#include "record/names/scripts.h"
#include "record/stacks/stack_tree.h"
#include "record/tasks/tasks.h"

// A binary is never freed once it has a frame, so its address identifies it.
struct frame_key {
	const struct binary *binary;
	uint64_t address; // address << 1 | is_return
};

static inline khint_t frame_key_hash(struct frame_key key)
{
	return hash_u64(key.address ^ (uintptr_t)key.binary << 16);
}

static inline bool frame_key_equal(struct frame_key a, struct frame_key b)
{
	return a.binary == b.binary && a.address == b.address;
}

DEFINE_KEYED_MAP(frame_id_map, struct frame_key, uint32_t, frame_key_hash, frame_key_equal)

// The ids of the frames that one thread has looked up lately. A zeroed cache is empty.
struct frame_cache {
	struct cached_frame {
		struct frame_key key;
		uint32_t id;
	} slots[8192];
};

struct stacks {
	struct capture_writer *writer; // all three are borrowed
	struct binary_set *binaries;
	struct namer *namer;
	struct scripts scripts;
	struct stack_tree tree;
	pthread_mutex_t lock; // held to change `frames`, and by other threads to read it
	struct frame_id_map frames;
	struct frame_cache *cache; // the recording thread's
	VECTOR(uint32_t) ids; // of the frames being added
};

void stacks_init(struct stacks *stacks, struct capture_writer *writer, struct binary_set *binaries,
		 struct namer *namer);
void stacks_deinit(struct stacks *stacks);

// Each returns the stack `parent` with more frames on it. Frames are given innermost first. The
// first of these overwrites `frames`.
uint32_t stacks_add_native(struct stacks *stacks, uint32_t parent, struct process *process,
			   struct unwind_frame *frames, size_t depth);
uint32_t stacks_add_list(struct stacks *stacks, uint32_t parent, struct process *process,
			 const struct frame_list *list);
// `frames` holds 64-bit addresses.
uint32_t stacks_add_kernel(struct stacks *stacks, uint32_t parent, struct span frames);
// By a frame's id, which is all that identifies generated code or a place in a script.
uint32_t stacks_add_frame(struct stacks *stacks, uint32_t parent, uint32_t frame);

// The two halves of stacks_add_native(). Any thread may run the first, with a cache of its own. It
// fills `ids`, outermost first, with 0 for each frame that only the recording thread can give an
// id. It moves those frames to the end of `frames`, in order, and returns their number.
size_t stacks_find_frames(struct stacks *stacks, struct frame_cache *cache,
			  struct unwind_frame *frames, size_t depth, uint32_t *ids);

struct found_frames {
	const uint32_t *ids;
	size_t depth;
	const struct unwind_frame *unknown; // innermost first
	size_t unknown_count;
};

uint32_t stacks_add_found(struct stacks *stacks, uint32_t parent, struct process *process,
			  struct found_frames found);

// These write the frame or the mapping to the capture, unless it is there already.
uint32_t stacks_frame(struct stacks *stacks, struct binary *binary, uint64_t address);
void stacks_store_mapping(struct stacks *stacks, const struct process *process,
			  struct mapping *mapping);
