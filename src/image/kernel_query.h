// Asks the kernel for the symbol at one address, which takes microseconds, where printing all of
// /proc/kallsyms takes it some 50 ms. A tiny BPF program formats the address with %pS. It is
// attached to nothing, and runs only when asked. Use it from one thread.
#pragma once

#include "base/util.h"

struct kernel_query;

struct kernel_symbol {
	const char *name; // lasts until the next query
	uint64_t start, size;
};

// NULL without the privilege to load BPF programs, or before Linux 5.13.
struct kernel_query *kernel_query_create(void);
void kernel_query_destroy(struct kernel_query *query);

bool kernel_query_symbol(struct kernel_query *query, uint64_t address, struct kernel_symbol *ret);
