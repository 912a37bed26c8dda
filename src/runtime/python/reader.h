// The walk of walk.h, as user space runs it.
#pragma once

#include "runtime/python/walk.h"
#include "runtime/runtime.h"

// Only `stack` needs to be set.
struct python_reader {
	struct python_walk walk;
	struct runtime_stack *stack;
};

// Reads what a BPF program copied at the event, or else the process.
static inline bool python_read_bytes(struct runtime_stack *stack, uint64_t address, void *out,
				     size_t size)
{
	return (stack->payload.size && stack_read(&stack->copy, address, out, size)) ||
	       memory_read(stack->memory, address, out, size);
}

PYTHON_INLINE bool python_read(struct python_walk *walk, void *out, __u8 size, __u64 address)
{
	return python_read_bytes(((struct python_reader *)walk)->stack, address, out, size);
}
