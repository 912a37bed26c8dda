// The runtimes of one process, and the walk that takes turns between them and the unwinder. Most
// processes have none. One has several if, say, Python has loaded a library that is written in Go.
#pragma once

#include "runtime/runtime.h"

#define RUNTIMES_PER_PROCESS 4

// A zeroed set is empty.
struct runtime_set {
	struct runtime *runtimes[RUNTIMES_PER_PROCESS];
	size_t count;
};

#define runtime_set_for_each(runtime, set)                     \
	for (struct runtime *const *runtime = (set)->runtimes; \
	     runtime < (set)->runtimes + (set)->count; runtime++)

// Returns NULL if the file holds no runtime. The result borrows `image`.
struct runtime_file *runtime_file_create(struct image *image);
void runtime_file_destroy(struct runtime_file *file);
// Whether the function of that file, which may be NULL, is part of its runtime. For any thread.
bool runtime_file_owns(const struct runtime_file *file, const char *name);

// Returns false if the set has that runtime already, is full, or the file is not supported.
bool runtime_set_attach(struct runtime_set *set, const struct runtime *base);
void runtime_set_clear(struct runtime_set *set);

// Returns false if no runtime of the set needs anything from BPF programs.
bool runtime_set_request(const struct runtime_set *set, struct runtime_request *ret);
// For how long a stack may wait for its walk; UINT64_MAX if that does not matter.
uint64_t runtime_set_max_lag_ns(const struct runtime_set *set);

// Fills the stack's list with at least one frame and at most `capacity`. `scratch` has room for as
// many.
void runtime_set_walk(const struct runtime_set *set, struct runtime_stack *stack,
		      struct unwind_frame *scratch, size_t capacity);
