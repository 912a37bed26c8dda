// What is known of a file that holds V8, and of a process that runs it. Private to this folder.
#pragma once

#include "runtime/v8/builtins.h"
#include "runtime/v8/codes.h"
#include "runtime/v8/return_site.h"
#include "runtime/v8/symbols.h"

#define V8_BUILTIN_CLOSURES 256
#define V8_RETURN_SITES 1024

struct v8_file {
	struct runtime_file base;
	struct v8_layout layout;
	struct v8_symbols symbols;
	struct code builtins;
};

struct v8_process {
	struct runtime base;
	const struct v8_file *file;
	// All threads share these, since the heaps of workers have different addresses.
	struct v8_heap heap;
	struct v8_functions functions;
	struct v8_codes codes;
	struct v8_builtin_copies copies;
	// Hashes of a builtin's address with the closure of a frame that proved to be its own.
	uint64_t builtin_closures[V8_BUILTIN_CLOSURES];
	struct {
		uint64_t builtin;
		struct v8_return_site site;
	} sites[V8_RETURN_SITES]; // of the addresses that were met lately
	bool has_noted_approximation;
	const struct script_function *unknown, *regexp, *wasm, *stub, *activities[V8_ACTIVITIES];
};

// The file's address for `address`, or 0 if `mapping` is not of that file.
static inline uint64_t v8_address_in_file(const struct v8_process *v8,
					  const struct unwind_mapping *mapping, uint64_t address)
{
	bool is_of_file = mapping && mapping->table &&
			  unwind_table_image(mapping->table) == v8->file->base.image;
	return is_of_file ? address - mapping->bias : 0;
}

static inline bool v8_is_builtin(const struct v8_process *v8, uint64_t file_address)
{
	return file_address - v8->file->builtins.address < v8->file->builtins.bytes.size;
}

enum step_result v8_step(struct runtime *runtime, struct runtime_stack *stack,
			 struct frame_cursor *cursor);
