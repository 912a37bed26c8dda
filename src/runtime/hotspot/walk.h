// One step of a walk through the code cache: names a frame, and finds and checks its caller.
#pragma once

#include "runtime/hotspot/jvm.h"

enum step_result jvm_step(struct jvm *jvm, struct runtime_stack *stack,
			  struct frame_cursor *cursor);
