#include "runtime/python/qualify.h"

void python_qualify(struct runtime_stack *stack UNUSED, const struct python_request *python UNUSED,
		    const struct python_item *frame UNUSED, struct buffer *name UNUSED)
{
}
