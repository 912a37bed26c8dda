// What is known about each pc in the code cache that a stack has had: its blob, its frames and how
// to find its caller. Once a site is cached, a frame costs one look-up.
#pragma once

#include "runtime/hotspot/blobs.h"

// A call to a Java method returns to one of these.
enum java_return {
	JAVA_RETURN_NONE,
	JAVA_RETURN_PLAIN,
	// The caller was deoptimised during the call, and its frame has the original address.
	JAVA_RETURN_DEOPTIMIZED,
};

enum frame_rule {
	RULE_UNKNOWN, // it takes emulation or analysis
	RULE_FIXED, // it has the blob's size, and is complete
	RULE_ANALYZED, // see the members below
	RULE_REALIGNED, // sp was saved on the stack, and the code at `epilogue` restores it
	RULE_UNANALYZABLE,
};

struct jvm_site {
	struct jvm_blob blob;
	struct reuse_check check;
	uint64_t used_ns; // the last event for which it was returned
	enum java_return java_return;
	uint32_t orig_pc_at; // for JAVA_RETURN_DEOPTIMIZED: an offset from sp
	bool is_call_stub; // the return address of each call from native code to Java
	bool is_filling_frame; // the interpreter has set fp, but has not stored the sender's sp
	uint32_t pushed; // at a return address: the bytes between sp and a frame of fixed size

	// The walk fills these in.
	enum frame_rule rule;
	uint64_t epilogue;
	uint8_t cfa_register;
	int32_t cfa_offset;
	int32_t fp_at, pc_at; // relative to the CFA; 0 if the value is still in its register

	uint32_t frame_count;
	struct stack_frame frames[]; // innermost first; the interpreter has one for itself
};

// Returns NULL if no known code is at `pc`, which may be signed. The result lasts until the end of
// the event.
struct jvm_site *jvm_site_at(struct jvm *jvm, uint64_t pc, bool is_return);

static inline bool jvm_is_java_return(struct jvm *jvm, uint64_t pc)
{
	const struct jvm_site *site = jvm_site_at(jvm, pc, true);
	return site && site->java_return;
}

// Keeps the cache within its limit. Call it between events.
void jvm_sites_trim(struct jvm *jvm);
void jvm_sites_clear(struct jvm *jvm);
