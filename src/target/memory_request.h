// A request to copy more of a thread's memory with each of its stacks, at the same instant. It is
// compiled for BPF programs too.
#pragma once

#include <linux/types.h>

#define MEMORY_RULES 4

// What a rule's offset is added to.
enum memory_base {
	MEMORY_FROM_ZERO,
	MEMORY_FROM_SP,
};

// A rule holds only while the thread is on a stack whose top is unknown, like a coroutine's. Pages
// that are not resident are left out, and a rule with a size of 0 is skipped.
struct memory_rule {
	__s64 offset;
	__u32 size;
	__u32 base;
};

struct memory_request {
	struct memory_rule rules[MEMORY_RULES];
};
