// Puts a thread's Python frames in their places among its other frames.
//
// Each call of the interpreter's C function runs a group of Python frames, which go just inside it.
// From 3.11 on, a group has an address on the C stack that shows which call that is. Before that,
// the calls are counted.
#pragma once

#include "runtime/python/codes.h"
#include "runtime/python/natives.h"
#include "runtime/python/threads.h"

// All of it is borrowed.
struct python_merge {
	struct python_codes *codes;
	const python_natives *natives;
	struct runtime_stack *stack;
	const python_items *items; // none if they are unknown
	struct frame_list *scratch;
};

// How many frames of the stack's list are calls of the interpreter.
size_t python_count_entries(const struct python_merge *merge);
// Changes the stack's list.
void python_merge_frames(const struct python_merge *merge);
