// Java methods: their names and line numbers, cached by the address of HotSpot's Method.
#pragma once

#include "runtime/hotspot/jvm.h"

struct jvm_method {
	const struct script_function *function;
	uint64_t code; // the address of its bytecode
	uint64_t pool_cache; // its class's ConstantPoolCache, which an interpreted frame also has
	uint64_t identity; // tells it from others of its class loader that have had its address
	uint32_t code_size; // 0 for a native method
	struct reuse_check check;
	uint32_t line_count;
	struct jvm_line {
		uint16_t bci, line; // sorted by bytecode index
	} lines[];
};

// Returns NULL unless there is a method at `address`. The result lasts until the next call.
const struct jvm_method *jvm_method_at(struct jvm *jvm, uint64_t address);
// 0 if the class has no line numbers.
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bci);
void jvm_methods_clear(struct jvm *jvm);

// Reads a number in the UNSIGNED5 coding of line tables and debug information.
uint32_t jvm_read_number(const struct jvm *jvm, struct reader *r);
