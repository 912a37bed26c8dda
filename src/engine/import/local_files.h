// Finds, on this machine, the code that a recording ran. A path proves nothing, so a file must have
// the recorded build id. Where perf recorded none, it must be the very file: the same inode on the
// same machine, unchanged since it was mapped. Use it from one thread.
#pragma once

#include "engine/import/survey.h"
#include "image/image.h"
#include "target/proc.h"

// Whether the recording has this machine's name and kernel.
bool local_is_same_machine(const struct perf_data *data);

// The file of a mapping that was made by `mapped_ns` in real time, or NULL. The caller owns it.
struct image *local_image(const struct perf_data *data, const struct target_mapping *mapping,
			  uint64_t mapped_ns);

// Whether the running kernel is that same build, at the same address.
bool local_kernel_is(const struct kernel_text *kernel);
