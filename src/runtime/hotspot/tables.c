#include "runtime/hotspot/tables.h"

// Version 25 has about 600 fields, 350 types and 1,300 options.
#define MAX_ROWS 8192

const char *const jvm_export_names[JVM_EXPORTS] = {
	[JVM_FIELDS] = "gHotSpotVMStructs",
	[JVM_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[JVM_FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
	[JVM_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[JVM_FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[JVM_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[JVM_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[JVM_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[JVM_TYPES] = "gHotSpotVMTypes",
	[JVM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[JVM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[JVM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

#define AT(member) offsetof(struct jvm_layout, member)
#define OPTIONAL true

// A member has several rows if versions differ in its name.
static const struct wanted_field {
	const char *owner, *name;
	uint16_t member;
	uint8_t size; // unless the table gives a 16-bit type
	bool is_optional;
} wanted_fields[] = {
	{ "Abstract_VM_Version", "_vm_major_version", AT(major_version), 4 },
	{ "JVMFlag", "flags", AT(flags), 8 },
	{ "JVMFlag", "numFlags", AT(flag_count), 8 },
	{ "JVMFlag", "_name", AT(flag.name), 8 },
	{ "JVMFlag", "_addr", AT(flag.address), 8 },
	{ "Flag", "flags", AT(flags), 8 },
	{ "Flag", "numFlags", AT(flag_count), 8 },
	{ "Flag", "_name", AT(flag.name), 8 },
	{ "Flag", "_addr", AT(flag.address), 8 },
	{ "Universe", "_collectedHeap", AT(collected_heap), 8 },
	{ "PerfMemory", "_start", AT(perf_memory), 8 },
	{ "CollectedHeap", "_total_collections", AT(total_collections), 4 },
	{ "StubRoutines", "_call_stub_return_address", AT(call_stub_return), 8 },
	{ "CodeCache", "_heaps", AT(heaps), 8 },
	{ "CodeCache", "_low_bound", AT(low_bound), 8 },
	{ "CodeCache", "_high_bound", AT(high_bound), 8 },
	{ "GenericGrowableArray", "_len", AT(array.length), 4 },
	{ "GrowableArrayBase", "_len", AT(array.length), 4 },
	{ "GrowableArray<int>", "_data", AT(array.data), 8 },
	{ "CodeHeap", "_memory", AT(heap.memory), 8 },
	{ "CodeHeap", "_segmap", AT(heap.segmap), 8 },
	{ "CodeHeap", "_log2_segment_size", AT(heap.log2_segment_size), 4 },
	{ "VirtualSpace", "_low", AT(heap.low), 8 },
	{ "VirtualSpace", "_high", AT(heap.high), 8 },
	{ "HeapBlock::Header", "_used", AT(block.used), 1 },
	{ "CodeBlob", "_name", AT(blob.name), 8 },
	{ "CodeBlob", "_size", AT(blob.size), 4 },
	{ "CodeBlob", "_frame_size", AT(blob.frame_size), 4 },
	{ "CodeBlob", "_frame_complete_offset", AT(blob.frame_complete), 4 },
	{ "CodeBlob", "_data_offset", AT(blob.data_offset), 4 },
	{ "CodeBlob", "_code_begin", AT(blob.code_begin), 8, OPTIONAL },
	{ "CodeBlob", "_code_offset", AT(blob.code_offset), 4, OPTIONAL },
	{ "CodeBlob", "_mutable_data", AT(blob.mutable_data), 8, OPTIONAL },
	{ "CodeBlob", "_relocation_size", AT(blob.relocation_size), 4, OPTIONAL },
	{ "CompiledMethod", "_method", AT(nmethod.method), 8 },
	{ "nmethod", "_method", AT(nmethod.method), 8 },
	{ "nmethod", "_compile_id", AT(nmethod.compile_id), 4 },
	{ "nmethod", "_osr_entry_point", AT(nmethod.osr_entry), 8 },
	{ "nmethod", "_stub_offset", AT(nmethod.stub_offset), 4 },
	{ "nmethod", "_orig_pc_offset", AT(nmethod.orig_pc_offset), 4 },
	{ "nmethod", "_scopes_pcs_offset", AT(nmethod.pcs_offset), 4 },
	{ "CompiledMethod", "_deopt_handler_begin", AT(nmethod.deopt_handler), 8 },
	{ "nmethod", "_deopt_handler_offset", AT(nmethod.deopt_handler), 4 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", AT(nmethod.deopt_mh_handler), 8 },
	{ "nmethod", "_deopt_mh_handler_offset", AT(nmethod.deopt_mh_handler), 4 },
	{ "CompiledMethod", "_scopes_data_begin", AT(nmethod.scopes_begin), 8, OPTIONAL },
	{ "nmethod", "_dependencies_offset", AT(nmethod.dependencies_offset), 4, OPTIONAL },
	{ "nmethod", "_immutable_data", AT(nmethod.immutable_data), 8, OPTIONAL },
	{ "nmethod", "_scopes_data_offset", AT(nmethod.scopes_offset), 4, OPTIONAL },
	{ "nmethod", "_metadata_offset", AT(nmethod.metadata_offset), 4, OPTIONAL },
	{ "PcDesc", "_pc_offset", AT(pc_desc.pc_offset), 4 },
	{ "PcDesc", "_scope_decode_offset", AT(pc_desc.scope_offset), 4 },
	{ "Method", "_constMethod", AT(const_method.of_method), 8 },
	{ "ConstMethod", "_constants", AT(const_method.constants), 8 },
	{ "ConstMethod", "_constMethod_size", AT(const_method.words), 4 },
	{ "ConstMethod", "_flags", AT(const_method.flags), 2 },
	{ "ConstMethod", "_flags._flags", AT(const_method.flags), 4 },
	{ "ConstMethod", "_code_size", AT(const_method.code_size), 2 },
	{ "ConstMethod", "_name_index", AT(const_method.name_index), 2 },
	{ "ConstantPool", "_pool_holder", AT(pool.holder), 8 },
	{ "ConstantPool", "_cache", AT(pool.cache), 8 },
	{ "ConstantPool", "_length", AT(pool.length), 4 },
	{ "ConstantPool", "_source_file_name_index", AT(pool.source_index), 2, OPTIONAL },
	{ "InstanceKlass", "_source_file_name_index", AT(klass.source_index), 2, OPTIONAL },
	{ "Klass", "_name", AT(klass.name), 8 },
	{ "Symbol", "_length", AT(symbol.length), 2 },
	{ "Symbol", "_body", AT(symbol.body), 1 },
};

static const struct wanted_type {
	const char *name;
	uint16_t member;
} wanted_types[] = {
	{ "JVMFlag", AT(flag.size) },
	{ "Flag", AT(flag.size) },
	{ "HeapBlock", AT(block.size) },
	{ "PcDesc", AT(pc_desc.size) },
	{ "ConstMethod", AT(const_method.size) },
	{ "ConstantPool", AT(pool.size) },
};

static void *member_at(struct jvm_layout *layout, size_t offset)
{
	return (char *)layout + offset;
}

bool jvm_read_name(struct target_memory *memory, uint64_t address, char out[JVM_NAME_SIZE])
{
	// The string may end just before an unmapped page, but an aligned part cannot cross into
	// one.
	size_t part = JVM_NAME_SIZE - address % JVM_NAME_SIZE;
	memory_read(memory, address, out, part);
	if (!memchr(out, 0, part))
		memory_read(memory, address + part, out + part, JVM_NAME_SIZE - part);
	out[JVM_NAME_SIZE - 1] = '\0';
	return *out;
}

// The same for the string that the pointer at `address` leads to.
static bool read_name(struct target_memory *memory, uint64_t address, char out[JVM_NAME_SIZE])
{
	return jvm_read_name(memory, memory_u64(memory, address), out);
}

static struct jvm_field read_field(struct target_memory *memory, const uint64_t *exported,
				   uint64_t row, uint8_t usual_size)
{
	char type[JVM_NAME_SIZE];
	read_name(memory, row + exported[JVM_FIELD_TYPE], type);
	bool is_short = string_equal(type, "u2") || ends_with(type, "int16_t");
	bool is_static = memory_u32(memory, row + exported[JVM_FIELD_IS_STATIC]);
	uint64_t column = exported[is_static ? JVM_FIELD_ADDRESS : JVM_FIELD_OFFSET];
	return (struct jvm_field){ memory_u64(memory, row + column), is_short ? 2 : usual_size };
}

static void read_fields(struct target_memory *memory, const uint64_t *exported,
			struct jvm_layout *layout)
{
	char owner[JVM_NAME_SIZE], name[JVM_NAME_SIZE];
	uint64_t row = exported[JVM_FIELDS];
	for (size_t i = 0;
	     i < MAX_ROWS && read_name(memory, row + exported[JVM_FIELD_OWNER], owner);
	     i++, row += exported[JVM_FIELD_STRIDE]) {
		read_name(memory, row + exported[JVM_FIELD_NAME], name);
		array_for_each(wanted, wanted_fields) {
			struct jvm_field *field = member_at(layout, wanted->member);
			if (string_equal(wanted->owner, owner) && string_equal(wanted->name, name))
				*field = read_field(memory, exported, row, wanted->size);
		}
	}
}

static void read_types(struct target_memory *memory, const uint64_t *exported,
		       struct jvm_layout *layout)
{
	char name[JVM_NAME_SIZE];
	uint64_t row = exported[JVM_TYPES];
	for (size_t i = 0; i < MAX_ROWS && read_name(memory, row + exported[JVM_TYPE_NAME], name);
	     i++, row += exported[JVM_TYPE_STRIDE]) {
		array_for_each(wanted, wanted_types) {
			uint64_t *size = member_at(layout, wanted->member);
			if (string_equal(wanted->name, name))
				*size = memory_u64(memory, row + exported[JVM_TYPE_SIZE]);
		}
	}
}

static bool is_complete(struct jvm_layout *layout)
{
	array_for_each(wanted, wanted_fields) {
		const struct jvm_field *field = member_at(layout, wanted->member);
		if (!field->size && !wanted->is_optional)
			return false;
	}
	array_for_each(wanted, wanted_types) {
		const uint64_t *size = member_at(layout, wanted->member);
		if (!*size)
			return false;
	}
	const typeof(layout->nmethod) *nmethod = &layout->nmethod;
	bool has_code = layout->blob.code_begin.size || layout->blob.code_offset.size;
	bool has_scopes = nmethod->immutable_data.size ?
				  nmethod->scopes_offset.size :
				  nmethod->scopes_begin.size && nmethod->dependencies_offset.size;
	bool has_metadata = layout->blob.mutable_data.size ? layout->blob.relocation_size.size :
							     nmethod->metadata_offset.size;
	return has_code && has_scopes && has_metadata;
}

bool jvm_layout_read(struct target_memory *memory, const uint64_t exports[JVM_EXPORTS],
		     struct jvm_layout *ret)
{
	uint64_t exported[JVM_EXPORTS];
	for (size_t i = 0; i < JVM_EXPORTS; i++)
		exported[i] = memory_u64(memory, exports[i]);
	memset(ret, 0, sizeof(*ret));
	read_fields(memory, exported, ret);
	read_types(memory, exported, ret);
	return is_complete(ret);
}

bool jvm_flag_is_on(struct target_memory *memory, const struct jvm_layout *layout, const char *name)
{
	uint64_t row = jvm_field_get(memory, 0, layout->flags);
	uint64_t count = jvm_field_get(memory, 0, layout->flag_count);
	for (size_t i = 0; i < MIN(count, MAX_ROWS); i++, row += layout->flag.size) {
		char found[JVM_NAME_SIZE];
		read_name(memory, row + layout->flag.name.at, found);
		if (string_equal(found, name))
			return memory_u8(memory, jvm_field_get(memory, row, layout->flag.address));
	}
	return false;
}

uint64_t jvm_find_counter(struct target_memory *memory, const struct jvm_layout *layout,
			  const char *name)
{
	// The format of an hsperfdata file.
	struct {
		uint32_t unused[6], first_entry, entry_count;
	} header;
	struct {
		uint32_t size, name_at, unused[2], value_at;
	} entry;
	uint64_t address = jvm_field_get(memory, 0, layout->perf_memory);
	memory_read(memory, address, &header, sizeof(header));
	address += header.first_entry;
	for (size_t i = 0; i < MIN(header.entry_count, MAX_ROWS); i++, address += entry.size) {
		char found[JVM_NAME_SIZE];
		memory_read(memory, address, &entry, sizeof(entry));
		jvm_read_name(memory, address + entry.name_at, found);
		if (string_equal(found, name))
			return address + entry.value_at;
	}
	return 0;
}
