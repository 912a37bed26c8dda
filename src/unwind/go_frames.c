#include "unwind/go_frames.h"

#define WORD 8
#define LARGEST_FRAME (1 << 30)
// The most bytes of code between a change of sp and the change of fp that goes with it.
#define RECORD_SETUP_SIZE 16
#define RECORD_REMOVAL_SIZE 7

// Go's functions preserve no register but the frame pointer and the one for the goroutine. The
// others are not marked as lost, since no Go caller needs them, and C callers get theirs from
// assembly functions, whose layouts say where they are.
struct frame_layout go_standard_layout(const struct arch *arch, int32_t size)
{
	struct frame_layout layout = arch->entry_layout;
	if (size <= 0 || size > LARGEST_FRAME)
		return layout;
	layout.cfa_offset += size;
	if (layout.saved >> arch->ra & 1) {
		layout.saved |= UINT32_C(1) << arch->fp;
		layout.saved_at[arch->fp] = -2 * WORD;
	} else {
		// The link register is at the bottom of the frame. The frame pointer lies below
		// that, where a copy of the stack may lack it.
		layout.saved |= UINT32_C(1) << arch->ra;
		layout.saved_at[arch->ra] = -size;
	}
	return layout;
}

struct code go_function_code(const struct image *image, const struct go_function *function)
{
	struct code segment = image_code(image, function->start);
	struct reader r = reader_at(segment.bytes, function->start - segment.address);
	return (struct code){ reader_span(&r, function->size), function->start };
}

bool go_frame_layout(const struct image *image, const struct go_function *function, uint64_t pc,
		     bool is_return, struct frame_layout *ret)
{
	const struct arch *arch = image_arch(image);
	int32_t size;
	if (!go_frame_size(image_go_table(image), function, pc - is_return, &size) || size < 0)
		return false;
	*ret = go_standard_layout(arch, size);
	bool writes_sp = function->flags & GO_WRITES_SP;
	if (!writes_sp && !(function->flags & GO_ASSEMBLY && size))
		return true;

	// Assembly saves registers where it likes, and may keep the old sp in one of them.
	struct frame_layout traced;
	if (!arch->layout_from_prologue(go_function_code(image, function), function->start, pc,
					&traced))
		return !writes_sp;
	if (!writes_sp) {
		traced.cfa_register = ret->cfa_register;
		traced.cfa_offset = ret->cfa_offset;
	}
	traced.lost = 0;
	*ret = traced;
	return true;
}

// Go's tracebacks also end at its signal handler, but that one returns to the signal frame.
bool go_starts_stack(const struct image *image, const struct go_function *function)
{
	if (image_entry(image) == function->start)
		return true;
	return function->flags & GO_OUTERMOST &&
	       !go_function_is(image_go_table(image), function, "runtime.sigtramp");
}

// The record is set up a few instructions after the frame, and removed a few before it.
bool go_has_frame_record(const struct image *image, const struct go_function *function, uint64_t pc,
			 bool is_return)
{
	const struct go_table *table = image_go_table(image);
	int32_t size, before, after;
	if (function->flags & (GO_ASSEMBLY | GO_WRITES_SP) ||
	    !go_frame_size(table, function, pc - is_return, &size) || size <= 0)
		return false;
	return is_return ||
	       (go_frame_size(table, function, pc - RECORD_SETUP_SIZE, &before) && before == size &&
		go_frame_size(table, function, pc + RECORD_REMOVAL_SIZE, &after) && after == size);
}
