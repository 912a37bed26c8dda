#include "runtime/hotspot/scopes.h"

#include "runtime/hotspot/methods.h"

#define MAX_EMPTY_DESCRIPTORS 8
#define SCOPE_HEADER_SIZE 15 // three numbers of at most five bytes

struct jvm_scopes jvm_scopes_of(const struct jvm *jvm, const struct jvm_blob *blob)
{
	const struct jvm_layout *layout = &jvm->layout;
	const typeof(layout->nmethod) *nmethod = &layout->nmethod;
	uint64_t start = blob->start, pcs_at = jvm_get(jvm, start, nmethod->pcs_offset), pcs_end;
	struct jvm_scopes scopes = { jvm_get(jvm, start, nmethod->method), blob->code };
	uint64_t metadata_at = jvm_get(jvm, start, nmethod->metadata_offset);
	if (nmethod->immutable_data.size) {
		uint64_t immutable = jvm_get(jvm, start, nmethod->immutable_data);
		pcs_end = jvm_get(jvm, start, nmethod->scopes_offset);
		scopes.descriptors = immutable + pcs_at;
		scopes.data = immutable + pcs_end;
		scopes.metadata = blob->code_end + metadata_at;
	} else {
		pcs_end = jvm_get(jvm, start, nmethod->dependencies_offset);
		scopes.descriptors = start + pcs_at;
		scopes.data = jvm_get(jvm, start, nmethod->scopes_begin);
		scopes.metadata = start + metadata_at;
	}
	if (layout->blob.mutable_data.size)
		scopes.metadata = jvm_get(jvm, start, layout->blob.mutable_data) +
				  jvm_get(jvm, start, layout->blob.relocation_size);
	scopes.descriptor_count = pcs_end > pcs_at ? (pcs_end - pcs_at) / layout->pc_desc.size : 0;
	return scopes;
}

static struct jvm_position position_at(const struct jvm *jvm, const struct jvm_scopes *scopes,
				       size_t index)
{
	const typeof(jvm->layout.pc_desc) *layout = &jvm->layout.pc_desc;
	uint64_t descriptor = scopes->descriptors + index * layout->size;
	// The first descriptor is a sentinel, with an offset of -1.
	int32_t offset = (int32_t)jvm_get(jvm, descriptor, layout->pc_offset);
	return (struct jvm_position){ scopes->code + offset,
				      jvm_get(jvm, descriptor, layout->scope_offset) };
}

static size_t count_before(const struct jvm *jvm, const struct jvm_scopes *scopes, uint64_t pc)
{
	return partition_point(i, scopes->descriptor_count, position_at(jvm, scopes, i).pc < pc);
}

uint32_t jvm_scopes_before(const struct jvm *jvm, const struct jvm_scopes *scopes, uint64_t pc)
{
	size_t count = count_before(jvm, scopes, pc);
	return count ? position_at(jvm, scopes, count - 1).scope : 0;
}

struct jvm_position jvm_scopes_find(const struct jvm *jvm, const struct jvm_scopes *scopes,
				    uint64_t pc)
{
	size_t count = scopes->descriptor_count;
	size_t first = count_before(jvm, scopes, pc);
	for (size_t i = first; i < MIN(count, first + MAX_EMPTY_DESCRIPTORS); i++) {
		struct jvm_position position = position_at(jvm, scopes, i);
		if (position.scope)
			return position;
	}
	return (struct jvm_position){ 0 };
}

static bool describe(struct jvm *jvm, uint64_t address, uint32_t bci, struct stack_frame *ret)
{
	const struct jvm_method *method = jvm_method_at(jvm, address);
	if (!method || (bci && bci >= method->code_size))
		return false;
	*ret = (struct stack_frame){ method->function, .line = jvm_method_line(method, bci) };
	return true;
}

size_t jvm_scopes_decode(struct jvm *jvm, const struct jvm_scopes *scopes, uint32_t scope,
			 struct stack_frame ret[MAX_INLINED])
{
	if (!scope)
		return describe(jvm, scopes->method, 0, ret);
	for (size_t count = 0; count < MAX_INLINED;) {
		uint8_t header[SCOPE_HEADER_SIZE];
		memory_read(jvm->memory, scopes->data + scope, header, sizeof(header));
		struct reader r = reader_of(header, sizeof(header));
		uint32_t caller = jvm_read_number(jvm, &r);
		// Both of these count from 1. A bytecode index of 0 stands for the method's entry.
		uint64_t index = jvm_read_number(jvm, &r);
		uint32_t bci = jvm_read_number(jvm, &r);
		uint64_t method =
			memory_u64(jvm->memory, scopes->metadata + (index - 1) * sizeof(index));
		if (!index ||
		    !describe(jvm, method, bci > UINT16_MAX ? 0 : bci - !!bci, &ret[count++]))
			break;
		if (!caller)
			return method == scopes->method ? count : 0;
		scope = caller;
	}
	return 0;
}
