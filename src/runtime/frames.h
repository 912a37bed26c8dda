// A user stack between unwinding and interning, as a list of frames. Each frame is an address in
// native code or a line of a script.
#pragma once

#include "runtime/functions.h"
#include "unwind/unwind.h"

struct stack_frame {
	const struct script_function *function; // NULL in native code
	union {
		struct unwind_frame native;
		uint32_t line; // that the script function is executing; 0 if unknown
	};
};

struct frame_list {
	VECTOR(struct stack_frame) frames; // innermost first
	bool whole; // the last frame is entry code, and no caller is missing
	bool needs_stop; // it has unknown frames that a stop of the thread would name
	bool uses_stop; // it has frames that could be read only because the thread was stopped
	uint64_t missing, extent; // as in struct unwind_result
};

static inline void frame_list_add_native(struct frame_list *list, struct unwind_frame frame)
{
	vector_push(&list->frames, (struct stack_frame){ .native = frame });
}

static inline void frame_list_add_script(struct frame_list *list,
					 const struct script_function *function, uint32_t line)
{
	vector_push(&list->frames, (struct stack_frame){ function, .line = line });
}

// Inserts a script frame so that it has this index, and so is called by the frame that had it.
static inline void frame_list_insert_script(struct frame_list *list, size_t index,
					    const struct script_function *function, uint32_t line)
{
	frame_list_add_script(list, function, line);
	struct stack_frame *at = &list->frames.items[index], added = *vector_last(&list->frames);
	memmove(at + 1, at, (list->frames.count - 1 - index) * sizeof(*at));
	*at = added;
}
