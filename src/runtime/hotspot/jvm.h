// What is known of one JVM, and the rule for how long its caches can be trusted. Private to this
// folder, and used by the recording thread alone.
#pragma once

#include "base/clock.h"
#include "runtime/hotspot/tables.h"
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
	JVM_UNREAD, // it has not initialised yet, or its memory cannot be read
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
	uint64_t next_attempt_ns; // at reading the tables
	struct jvm_layout layout;
	unsigned version;
	bool keeps_frame_pointers;
	bool must_note_coarse_positions;
	uint64_t code_low, code_high; // the bounds of the code cache

	uint64_t stubs_head; // the first StubCodeDesc, when `stubs` was read
	VECTOR(struct jvm_stub) stubs;
	struct jvm_method_map methods; // by the address of the Method
	struct jvm_site_map sites; // see sites.c

	bool is_in_event; // these are for the current one:
	uint64_t event_ns;
	uint64_t collected_heap;
	uint32_t collections; // how many garbage collections have started
	uint64_t collected_ns; // when that count was last seen to change
	bool has_ended;
};

// When a cached thing was last on a stack and was then found to be as the cache has it.
struct jvm_check {
	uint64_t event_ns, read_ns;
};

static inline uint64_t jvm_get(const struct jvm *jvm, uint64_t object, struct jvm_field field)
{
	return jvm_field_get(jvm->memory, object, field);
}

// Whether a cached thing needs no new check for the current event. A class that is on a stack can
// be unloaded only by a collection that starts later. The lease limits the harm of the other ways
// in which memory is reused: the sweeper of compiled code, and the redefinition of classes.
static inline bool jvm_trusts(const struct jvm *jvm, struct jvm_check check, uint64_t lease_ns)
{
	if (jvm->event_ns <= check.read_ns)
		return true;
	return check.event_ns > jvm->collected_ns && jvm->event_ns - check.read_ns < lease_ns;
}

static inline struct jvm_check jvm_check_now(const struct jvm *jvm)
{
	uint64_t now = now_ns();
	return (struct jvm_check){ jvm->event_ns, MAX(now, jvm->event_ns) };
}

// For a cached thing that has been replaced since its check: whether the current event is nearer to
// that check than to the present, so that it may have seen the old one.
static inline bool jvm_may_predate_change(const struct jvm *jvm, struct jvm_check check)
{
	struct jvm_check now = jvm_check_now(jvm);
	return now.event_ns - check.read_ns < now.read_ns - now.event_ns;
}
