// Stacks of branches for llvm-profgen, in the text of `perf script -F ip,brstack
// --show-mmap-events`.
//
// That tool knows one load address for a file, whatever the process. So each image is written at
// the address that its first process had, or above all others if that one is taken.
#pragma once

#include "view/export/format.h"

// Writes the stacks that touch a selected image.
MUST_USE branch_writer brstack_write;
