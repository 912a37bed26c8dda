// The conventions of V8's code on each CPU. Frames and heap objects are the same on all of them.
#pragma once

#include "arch/arch.h"

#define V8_DISPATCHES 3
#define V8_MAX_PATTERN_SIZE 12

// Instructions, as their exact bytes. An empty pattern matches nothing.
struct v8_pattern {
	uint8_t size, bytes[V8_MAX_PATTERN_SIZE];
};

struct v8_cpu {
	const struct arch *arch;
	// DWARF numbers. The first holds at a function's entry, and the others in the interpreter.
	uint8_t closure_register, bytecode_register, bytecode_offset_register;
	uint8_t code_header_size; // of a Code object that holds its instructions
	// Code that C++ calls saves this many bytes of registers above its frame record.
	uint8_t entry_saved_size, regexp_saved_size;
	struct v8_pattern dispatches[V8_DISPATCHES]; // how the interpreter calls a handler
	struct v8_pattern tail_call; // an indirect jump that no switch uses
	// It stores the context and the closure, in slots that are already above sp.
	struct v8_pattern late_push;
	// Whether a conditional jump that may lead to a deoptimisation exit starts at `offset`.
	bool (*decode_check)(struct span code, size_t offset, struct transfer *ret);
};

extern const struct v8_cpu v8_x86_64, v8_aarch64;

bool v8_pattern_is_at(const struct v8_pattern *pattern, struct code code, uint64_t address);
