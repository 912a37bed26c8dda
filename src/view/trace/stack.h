// The stack under a call. The same frames recur, so the text of each is cached, up to a limit.
// Private to the trace view.
#pragma once

#include "base/json.h"
#include "capture/tables.h"
#include "view/trace/style.h"

struct trace_cached_frame {
	uint32_t start, size; // in the cached text; the size is 0 until it is laid out
};

// Zeroed but for its style, it is ready.
struct trace_stacks {
	const struct trace_style *style; // borrowed
	VECTOR(bool) nameless; // by image: whether one of its frames was shown without a name

	// The rest is private.
	VECTOR(struct trace_cached_frame)
	cache; // at 2 * place, or without a place at 2 * frame + 1
	struct buffer text;
};

void trace_stacks_deinit(struct trace_stacks *stacks);

// Appends a line for each frame, innermost first. `stack` may be 0.
void trace_stacks_put_text(struct trace_stacks *stacks, struct buffer *out,
			   const struct capture *capture, uint32_t stack);
// The same as items of an open array. Returns whether outer frames are missing or were left out.
bool trace_stacks_put_json(struct trace_stacks *stacks, struct json *json,
			   const struct capture *capture, uint32_t stack);
