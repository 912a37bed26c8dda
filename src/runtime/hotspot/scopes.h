// The debug information of a compiled method. For certain pcs, it has a chain of scopes: the method
// and bytecode index of the innermost inlined call, and so on outwards.
#pragma once

#include "runtime/hotspot/blobs.h"

#define MAX_INLINED 128

// Where that information lies.
struct jvm_scopes {
	uint64_t method, code;
	uint64_t descriptors, descriptor_count; // HotSpot's PcDescs, sorted by pc
	uint64_t data, metadata;
};

struct jvm_position {
	uint64_t pc;
	uint32_t scope; // an offset in `data`; 0 if there is none
};

struct jvm_scopes jvm_scopes_of(const struct jvm *jvm, const struct jvm_blob *blob);
// The first position at or after `pc`. It describes the code that ends there.
struct jvm_position jvm_scopes_find(const struct jvm *jvm, const struct jvm_scopes *scopes,
				    uint64_t pc);
// The scope of the last position before `pc`, or 0.
uint32_t jvm_scopes_before(const struct jvm *jvm, const struct jvm_scopes *scopes, uint64_t pc);
// Fills in the frames of a scope, innermost first, and returns their number, which is 0 if they
// cannot be proven. The scope 0 gives just the compiled method, at its first line.
size_t jvm_scopes_decode(struct jvm *jvm, const struct jvm_scopes *scopes, uint32_t scope,
			 struct stack_frame ret[MAX_INLINED]);
