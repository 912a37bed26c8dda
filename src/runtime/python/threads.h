// Walks the frames of a thread that is stopped or asleep, by reading its process.
#pragma once

#include "runtime/python/reader.h"

typedef VECTOR(struct python_item) python_items;

struct listed_state {
	uint64_t address, thread_id, native_id;
};

// The process's thread states, as of the last time that they were listed. Start it zeroed.
typedef VECTOR(struct listed_state) python_states;

// Appends the items of the walk, up to its ITEM_END if it gets there.
void python_walk_thread(python_states *states, const struct python_request *python,
			struct runtime_stack *stack, python_items *items);
