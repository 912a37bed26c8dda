// A thread's stack as the unwinder sees it: the bytes that were copied when the event happened.
#pragma once

#include "base/reader.h"

struct stack_copy {
	uint64_t address; // of the first byte
	struct span bytes;
};

// The copy was written by another CPU, and each return address tells where the next one is. Fetched
// one by one, they would be most of what unwinding costs.
static inline void stack_prefetch(const struct stack_copy *stack, uint64_t address)
{
	uint64_t offset = address - stack->address;
	if (offset < stack->bytes.size)
		__builtin_prefetch(stack->bytes.data + offset);
}

static inline bool stack_load(const struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
	uint64_t offset = address - stack->address;
	if (unlikely(offset >= stack->bytes.size || stack->bytes.size - offset < sizeof(*ret)))
		return false;
	memcpy(ret, stack->bytes.data + offset, sizeof(*ret));
	return true;
}
