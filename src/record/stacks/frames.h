// A user stack between unwinding and interning, as a list of frames. Each frame is an address in
// native code or a line of a script. record/runtime.h says who builds such a list.
#pragma once

#include "base/vector.h"
#include "record/names/scripts.h"
#include "unwind/unwind.h"

struct stack_frame {
	bool is_script;
	union {
		struct unwind_frame native;
		struct script_place script;
	};
};

struct frame_list {
	VECTOR(struct stack_frame) frames; // innermost first
	bool whole; // the last frame is entry code, and no caller is missing
	uint64_t missing; // as in struct unwind_result
};

static inline void frame_list_add_native(struct frame_list *list, struct unwind_frame frame)
{
	vector_push(&list->frames, (struct stack_frame){ .native = frame });
}

// The strings of `place` must last until the list has been interned.
static inline void frame_list_add_script(struct frame_list *list, struct script_place place)
{
	vector_push(&list->frames, (struct stack_frame){ .is_script = true, .script = place });
}
