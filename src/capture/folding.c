#include "capture/folding.h"

enum frame_role capture_frame_role(const struct capture *capture, uint32_t frame_id)
{
	const struct capture_frame *frame = &capture->frames.items[frame_id];
	const struct capture_place *place = &capture->places.items[frame->place];
	while (place->outer)
		place = &capture->places.items[place->outer];
	if (capture->functions.items[place->function].is_runtime)
		return FRAME_RUNTIME;
	return capture->images.items[frame->image].kind == CAPTURE_IMAGE_SCRIPT ? FRAME_SCRIPT :
										  FRAME_OTHER;
}

bool capture_stack_folds(const struct capture *capture, uint32_t stack)
{
	if (!capture->has_scripts)
		return false;
	for (; stack >= CAPTURE_ROOT_LIMIT; stack = capture->stacks.items[stack].parent) {
		if (capture_frame_role(capture, capture->stacks.items[stack].frame) == FRAME_SCRIPT)
			return true;
	}
	return false;
}
