// The layout of HotSpot's own structures. libjvm exports tables that describe them to debuggers.
// Its constructors fill those in, so they are read from the process and not from the file.
#pragma once

#include "runtime/memory.h"

#define JVM_NAME_SIZE 64

// The exported variables that lead to the tables and describe their rows.
enum jvm_export {
	JVM_FIELDS,
	JVM_FIELD_STRIDE,
	JVM_FIELD_OWNER,
	JVM_FIELD_NAME,
	JVM_FIELD_TYPE,
	JVM_FIELD_IS_STATIC,
	JVM_FIELD_OFFSET,
	JVM_FIELD_ADDRESS,
	JVM_TYPES,
	JVM_TYPE_STRIDE,
	JVM_TYPE_NAME,
	JVM_TYPE_SIZE,
	JVM_EXPORTS,
};

extern const char *const jvm_export_names[JVM_EXPORTS];

struct jvm_field {
	uint64_t at; // the offset of a member, or the address of a static variable
	uint8_t size; // 0 if this version lacks the field
};

// Members have HotSpot's names. Those that only some versions have are marked.
struct jvm_layout {
	struct jvm_field major_version, flags, flag_count, heaps, low_bound, high_bound,
		call_stub_return, collected_heap, perf_memory; // all static
	struct jvm_field total_collections;
	struct {
		struct jvm_field name, address;
		uint64_t size;
	} flag;
	struct {
		struct jvm_field length, data;
	} array;
	struct {
		struct jvm_field memory, segmap, log2_segment_size, low, high;
	} heap;
	struct {
		struct jvm_field used;
		uint64_t size;
	} block;
	struct {
		struct jvm_field name, size, frame_size, frame_complete, data_offset;
		struct jvm_field code_begin; // up to 22
		struct jvm_field code_offset; // from 23
		struct jvm_field mutable_data, relocation_size; // from 25
	} blob;
	struct {
		struct jvm_field method, compile_id, osr_entry, stub_offset, orig_pc_offset,
			pcs_offset;
		struct jvm_field deopt_handler, deopt_mh_handler; // offsets from 23
		struct jvm_field scopes_begin, dependencies_offset; // up to 22
		struct jvm_field immutable_data, scopes_offset; // from 23
		struct jvm_field metadata_offset; // up to 24
	} nmethod;
	struct {
		struct jvm_field pc_offset, scope_offset;
		uint64_t size;
	} pc_desc;
	struct {
		struct jvm_field of_method, constants, words, flags, code_size, name_index;
		uint64_t size;
	} const_method;
	struct {
		struct jvm_field holder, cache, length;
		struct jvm_field source_index; // from 15
		uint64_t size;
	} pool;
	struct {
		struct jvm_field name;
		struct jvm_field source_index; // up to 14
	} klass;
	struct {
		struct jvm_field length, body;
	} symbol;
};

// `exports` has the run-time addresses of those variables. False if the tables lack anything
// that is needed; `ret` then has the rest.
bool jvm_layout_read(struct target_memory *memory, const uint64_t exports[JVM_EXPORTS],
		     struct jvm_layout *ret);
// Whether the JVM has a boolean option of that name, and it is on.
bool jvm_flag_is_on(struct target_memory *memory, const struct jvm_layout *layout,
		    const char *name);
// The address of a performance counter, as jstat names it; 0 if the JVM keeps none.
uint64_t jvm_find_counter(struct target_memory *memory, const struct jvm_layout *layout,
			  const char *name);
// Reads a C string, and cuts it off if it does not fit. False if it is empty or cannot be read.
bool jvm_read_name(struct target_memory *memory, uint64_t address, char out[JVM_NAME_SIZE]);

// The field's value in `object`, which is 0 for a static one. It is 0 if it cannot be read.
static inline uint64_t jvm_field_get(struct target_memory *memory, uint64_t object,
				     struct jvm_field field)
{
	uint64_t value = 0;
	memory_read(memory, object + field.at, &value, field.size);
	return value;
}
