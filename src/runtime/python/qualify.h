// Finds qualified names, such as Parser.parse, up to Python 3.10. There only a function has one,
// and a frame leads only to its code object. So this searches the frame's module for the function.
#pragma once

#include "runtime/python/objects.h"

// Replaces `name`, which is that of the frame's code object, if it finds a qualified one.
void python_qualify(struct runtime_stack *stack, const struct python_request *python,
		    const struct python_item *frame, struct buffer *name);
