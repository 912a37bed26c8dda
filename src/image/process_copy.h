// Rebuilds a 64-bit ELF file from what a process has loaded of it. Safe in any thread.
#pragma once

#include "image/elf_file.h"
#include "image/types.h"

// The copy has no sections, and none of the program's variables. The caller owns it. NULL if there
// is no such file at `header_address`, or it is too large.
struct elf_file *process_copy(image_memory_reader *read, void *context, uint64_t header_address);
