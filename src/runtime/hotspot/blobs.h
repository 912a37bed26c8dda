// HotSpot's code cache. All generated code lies in blobs, each with a header that describes it.
#pragma once

#include "runtime/hotspot/jvm.h"

enum blob_kind {
	BLOB_COMPILED, // a Java method, or the wrapper of a native one: an nmethod
	BLOB_INTERPRETER,
	BLOB_ADAPTER, // between the calling conventions of compiled and interpreted code
	BLOB_DEOPTIMIZER, // replaces a compiled frame with interpreted ones
	BLOB_ROUTINES, // many stubs, among them the intrinsics
	BLOB_STUB,
};

struct jvm_blob {
	uint64_t start; // of the header
	uint64_t code, code_end;
	uint64_t identity; // tells it from other blobs that have had its address
	uint64_t frame_complete; // the end of the prologue, or 0
	uint32_t frame_size; // in bytes, with the return address; 0 if it has no fixed frame
	enum blob_kind kind;
};

// False if no blob holds the code at `address`.
bool jvm_blob_find(struct jvm *jvm, uint64_t address, struct jvm_blob *ret);
// Whether it has not been freed.
bool jvm_blob_is_current(const struct jvm *jvm, const struct jvm_blob *blob);
// What stands for the code at `address`, in a blob that is not a method.
const struct script_function *jvm_blob_function(struct jvm *jvm, const struct jvm_blob *blob,
						uint64_t address);
// Whether `pc` is in the stubs that follow a compiled method's body.
bool jvm_blob_is_past_body(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc);
// Reads at most `size` bytes of its code from `address` on, into `buffer`.
struct code jvm_blob_code(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t address,
			  uint8_t *buffer, size_t size);
// The same on both sides of `pc`, as the functions of a struct jvm_cpu need it.
struct code jvm_blob_code_near(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc,
			       uint8_t buffer[2 * JVM_CPU_REACH]);
// The bytes that were pushed below a complete frame for the call that returns to `pc`.
uint32_t jvm_blob_pushed_for_call(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc);
