// Turns the frame sizes of Go's function table into layouts. It keeps no state.
#pragma once

#include "image/image.h"

// The layout at `pc` in `function`, which is in `image`. False if the function has moved sp to
// where its code does not say, as to another stack.
bool go_frame_layout(const struct image *image, const struct go_function *function, uint64_t pc,
		     bool is_return, struct frame_layout *ret);

// Whether the function is the first of a goroutine or a thread.
bool go_starts_stack(const struct image *image, const struct go_function *function);
// Whether the frame pointer is certain to point at the function's own frame record.
bool go_has_frame_record(const struct image *image, const struct go_function *function, uint64_t pc,
			 bool is_return);

// The layout of a frame of this size, by the conventions of Go's compiler.
struct frame_layout go_standard_layout(const struct arch *arch, int32_t size);

// The function's instructions; empty if the file lacks them.
struct code go_function_code(const struct image *image, const struct go_function *function);
