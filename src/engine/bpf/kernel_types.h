// libbpf searches all the kernel's types once for each struct that a program reads, which would be
// a third of sonde's start. So it gets to search a list of just those structs.
#pragma once

#include <bpf/btf.h>

// Writes, as BTF, the running kernel's structs that have a namesake in `wanted`. Sets errno if it
// cannot.
bool kernel_types_write(const struct btf *wanted, int fd);
