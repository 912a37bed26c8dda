// Finds, on this machine, the code that a recording ran. A path does not identify a file, so the
// file must have the recorded build id. Where perf recorded none, it must have the same inode on
// the same machine, and be unchanged since it was mapped. Use it from one thread.
#pragma once

#include "engine/import/first_pass.h"
#include "image/image.h"
#include "target/procfs/proc.h"

// Whether the recording has this machine's name and kernel.
bool local_is_same_machine(const struct perf_data *data);

// The file of a mapping that was made by `mapped_ns` in real time, or NULL. The caller owns it.
struct image *local_image(const struct perf_data *data, const struct target_mapping *mapping,
			  uint64_t mapped_ns);

// Whether the running kernel is the recorded build, at the recorded address.
bool local_kernel_is(const struct kernel_text *kernel);
