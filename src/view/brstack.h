// Stacks of branches for llvm-profgen, in the text of `perf script -F ip,brstack
// --show-mmap-events`.
//
// That tool knows one load address for a file, whatever the process. So each image is written at
// the address that its first process had, or above all others if that one is taken.
#pragma once

#include "profile/branch_walk.h"
#include "view/output.h"

// Writes the stacks that touch a selected image. It appends to `remark` what the user should know,
// and writes nothing if it fails.
MUST_USE struct error *brstack_write(struct output *out, struct branch_walk *walk,
				     struct buffer *remark);
