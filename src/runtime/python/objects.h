// Reads Python's strings and bytes.
#pragma once

#include "base/buffer.h"
#include "runtime/python/reader.h"

// Each returns false if the object cannot be read or is too long, and otherwise replaces the
// contents of `out`. A string becomes UTF-8.
bool python_read_string(struct runtime_stack *stack, const struct python_layout *layout,
			uint64_t address, struct buffer *out);
bool python_read_byte_string(struct runtime_stack *stack, const struct python_layout *layout,
			     uint64_t address, struct buffer *out);
