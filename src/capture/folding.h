// The rule by which readers fold a runtime's own frames into the script frames around them: a stack
// that has a FRAME_SCRIPT is shown without its FRAME_RUNTIMEs. Any other stack is shown as it is.
#pragma once

#include "capture/tables.h"

enum frame_role {
	FRAME_OTHER, // the kernel, a library, or code that has no name
	FRAME_SCRIPT,
	FRAME_RUNTIME, // the real function is part of an interpreter or a virtual machine
};

enum frame_role capture_frame_role(const struct capture *capture, uint32_t frame);

// Whether the stack has a FRAME_SCRIPT. It costs nothing in a capture without scripts.
bool capture_stack_folds(const struct capture *capture, uint32_t stack);
