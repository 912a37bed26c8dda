// One of V8's frames during a walk, and what it stands for: a builtin, or JavaScript functions with
// their lines. Private to this folder.
#pragma once

#include "runtime/v8/process.h"

// The words below a frame pointer, by their distance from it.
enum v8_slot {
	SLOT_CONTEXT = 1, // in a frame that is not a JavaScript function's, twice its type
	SLOT_CLOSURE,
	SLOT_ARGUMENT_COUNT,
	SLOT_BYTECODE,
	SLOT_BYTECODE_OFFSET, // in a baseline frame, its feedback vector or cell
	SLOT_FEEDBACK_VECTOR, // from Node 22
	SLOTS,
};

struct v8_frame {
	struct v8_process *v8;
	struct runtime_stack *stack;
	struct unwind_frame native;
	uint64_t builtin; // the file's address for the pc, if that is in a builtin; else 0
	uint64_t slots[SLOTS]; // 0 for those that have not been pushed
};

static inline const struct v8_cpu *v8_cpu_of(const struct v8_frame *frame)
{
	return frame->v8->file->layout.cpu;
}

// 0 if the frame has no marker of a type.
uint32_t v8_frame_type(const struct v8_frame *frame);
bool v8_frame_is_wasm(const struct v8_frame *frame);
// The file's address for `address` if that is in a builtin, as far as is known; or 0.
uint64_t v8_builtin_at(const struct v8_process *v8, const struct unwind_mapping *mapping,
		       uint64_t address);
// Whether `address` follows a call, or the interpreter's jump to a handler.
bool v8_is_return_address(const struct v8_frame *frame, uint64_t address);
// Whether that pattern ends just before `address`.
bool v8_follows(const struct v8_frame *frame, uint64_t address, const struct v8_pattern *pattern);

// Adds what the frame stands for to the stack's list. `code` holds its pc, or is NULL. Returns
// false if nothing shows that the frame is V8's.
bool v8_add_frames(const struct v8_frame *frame, const struct v8_code *code);
// The same for code that is known to be Sparkplug's.
void v8_add_baseline(const struct v8_frame *frame, const struct v8_code *code);
