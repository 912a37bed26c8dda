// The machine's CPUs. A virtual machine can have hundreds of slots for CPUs that it does not have
// yet, so per-CPU resources are allocated only for the CPUs that are online.
#pragma once

#include "base/vector.h"

struct cpu_list {
	int *items; // a VECTOR, in ascending order
	size_t count, capacity;
};

static inline void cpu_list_free(struct cpu_list *cpus)
{
	vector_free(cpus);
}

// Every CPU that is online, or ever can be, has a number below this.
int cpus_possible(void);
// The online CPUs, or all possible CPUs if sysfs does not say. The caller frees the list.
struct cpu_list cpus_online(void);
// A number that changes each time that `cpu` comes online; 0 if it is offline, or that is unknown.
uint64_t cpu_generation(int cpu);

// Parses the next range of a list in the kernel's notation, such as "0-3,8".
bool range_list_next(char **text, unsigned long *first, unsigned long *last);
