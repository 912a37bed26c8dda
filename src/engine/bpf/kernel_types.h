// What the programs need of the running kernel's types, found in one pass over them. libbpf would
// search them all once for each struct and tracepoint, which would be a third of sonde's start.
#pragma once

#include "engine/bpf/btf_file.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

// Zeroed, it holds nothing.
struct kernel_types {
	struct btf_file all;
	VECTOR(uint32_t) tracepoints; // the ids of their types
	uint32_t cast, registers; // of bpf_rdonly_cast(), or 0; and of struct pt_regs
};

// Also writes to `fd`, as BTF for libbpf to search, the structs that have a namesake in `wanted`.
// Sets errno if it cannot.
bool kernel_types_read(struct kernel_types *types, const struct btf *wanted, int fd);
void kernel_types_deinit(struct kernel_types *types);

// The id by which a program names a tracepoint, or 0.
uint32_t kernel_types_tracepoint(const struct kernel_types *types, const char *name);
