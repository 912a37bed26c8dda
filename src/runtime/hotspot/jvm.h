// What is known of one JVM. Private to this folder, and used by the recording thread alone.
#pragma once

#include "runtime/hotspot/cpus.h"
#include "runtime/hotspot/reuse.h"
#include "runtime/runtime.h"

DEFINE_MAP(jvm_method_map, struct jvm_method *)
DEFINE_MAP(jvm_site_map, struct jvm_site *)

struct jvm_file {
	struct runtime_file base;
	uint64_t exports[JVM_EXPORTS];
	// These are filled in when first needed.
	bool has_sought_stubs;
	uint64_t stub_list; // the address of StubCodeDesc::_list; 0 if the file is stripped
	struct id_map markers; // by address in the file; see markers.c
};

enum jvm_state {
	JVM_UNSTARTED, // it has no code cache yet
	JVM_UNREADABLE, // it has ended, or may not be traced
	JVM_UNDERSTOOD,
	JVM_UNSUPPORTED,
};

// An intrinsic or another routine, of which one blob holds many.
struct jvm_stub {
	uint64_t start, end;
	uint64_t name; // the address of a string
};

struct jvm {
	struct runtime base;
	struct jvm_file *file;
	struct target_memory *memory; // of the current event
	enum jvm_state state;
	uint64_t next_attempt_ns; // at reading the tables, while they are incomplete
	bool has_layout;
	struct jvm_layout layout;
	unsigned version;
	const struct jvm_cpu *cpu;
	uint64_t signature_bits; // of pointer authentication, in a return address
	bool keeps_frame_pointers; // known only for JVM_UNSUPPORTED
	bool has_coarse_positions; // it records them only at calls and safepoint polls
	uint64_t code_low, code_high; // the bounds of the code cache

	uint64_t stubs_head; // the first StubCodeDesc, when `stubs` was read
	VECTOR(struct jvm_stub) stubs;
	struct jvm_method_map methods; // by the address of the Method
	struct jvm_site_map sites; // see sites.c

	struct reuse_guard guard;
	bool is_in_event; // the current stack has had generated code
	bool has_gap; // the current stack goes on beyond frames that are missing
};

static inline uint64_t jvm_get(const struct jvm *jvm, uint64_t object, struct jvm_field field)
{
	return jvm_field_get(jvm->memory, object, field);
}
