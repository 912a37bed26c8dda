// A thread's stack as the unwinder sees it: the bytes that were copied when the event happened.
#pragma once

#include "base/reader.h"

struct stack_copy {
	uint64_t address; // of the first byte
	struct span bytes;
	// If set, it is called when the copy lacks the word at `address`. It replaces the two
	// members above with another part of the stack, or returns false.
	bool (*fetch)(struct stack_copy *stack, uint64_t address);
	void *context;
};

// Another CPU wrote the copy, and the position of each return address depends on the one before.
// Without prefetching, those cache misses would be most of the cost of unwinding.
static inline void stack_prefetch(const struct stack_copy *stack, uint64_t address)
{
	uint64_t offset = address - stack->address;
	if (offset < stack->bytes.size)
		__builtin_prefetch(stack->bytes.data + offset);
}

static inline bool stack_holds(const struct stack_copy *stack, uint64_t address)
{
	uint64_t offset = address - stack->address;
	return offset < stack->bytes.size && stack->bytes.size - offset >= sizeof(uint64_t);
}

// For bytes that may lie in several parts of the copy.
static inline bool stack_read(struct stack_copy *stack, uint64_t address, void *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		if (address + done - stack->address >= stack->bytes.size &&
		    !(stack->fetch && stack->fetch(stack, address + done)))
			return false;
		struct reader r = reader_at(stack->bytes, address + done - stack->address);
		if (r.overrun || !r.left)
			return false;
		part = MIN(size - done, r.left);
		reader_copy(&r, (uint8_t *)out + done, part);
	}
	return true;
}

static inline bool stack_load(struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
	if (unlikely(!stack_holds(stack, address)) &&
	    !(stack->fetch && stack->fetch(stack, address) && stack_holds(stack, address)))
		return false;
	memcpy(ret, stack->bytes.data + (address - stack->address), sizeof(*ret));
	return true;
}
