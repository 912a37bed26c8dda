#include "runtime/hotspot/blobs.h"

#include <stdio.h>

#include "image/image.h"

#define MAX_HEAPS 8
#define MAX_HOPS 4096 // through a segment map
#define FREE_SEGMENT 0xff
#define LARGEST_FRAME MIB(1)
#define MAX_STUBS 2048

// A StubCodeDesc. The tables do not describe it, but it has not changed since version 9.
struct stub_description {
	uint64_t next, group, name, start, end;
};

static const struct {
	const char *prefix; // of the blob's name
	enum blob_kind kind;
} kinds[] = {
	{ "nmethod", BLOB_COMPILED },
	{ "native nmethod", BLOB_COMPILED },
	{ "Interpreter", BLOB_INTERPRETER },
	{ "I2C/C2I adapters", BLOB_ADAPTER },
	{ "MethodHandles adapters", BLOB_ADAPTER },
	{ "DeoptimizationBlob", BLOB_DEOPTIMIZER },
	{ "UncommonTrapBlob", BLOB_DEOPTIMIZER },
	{ "StubRoutines", BLOB_ROUTINES },
};

// A heap is divided into segments. Its map has a byte for each, which says how far to step back
// towards the first segment of its block.
static uint64_t find_in_heap(const struct jvm *jvm, uint64_t heap, uint64_t address)
{
	const typeof(jvm->layout.heap) *layout = &jvm->layout.heap;
	uint64_t low = jvm_get(jvm, heap + layout->memory.at, layout->low);
	if (address < low || address >= jvm_get(jvm, heap + layout->memory.at, layout->high))
		return 0;
	uint64_t map = jvm_get(jvm, heap + layout->segmap.at, layout->low);
	unsigned shift = jvm_get(jvm, heap, layout->log2_segment_size) % 64;
	uint64_t segment = (address - low) >> shift;
	for (size_t hops = 0; hops < MAX_HOPS; hops++) {
		uint8_t back = memory_u8(jvm->memory, map + segment);
		if (back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return low + (segment << shift) + jvm->layout.block.size;
		segment -= back;
	}
	return 0;
}

static uint64_t find_start(const struct jvm *jvm, uint64_t address)
{
	uint64_t heaps = jvm_get(jvm, 0, jvm->layout.heaps), start = 0;
	uint64_t count = jvm_get(jvm, heaps, jvm->layout.array.length);
	uint64_t data = jvm_get(jvm, heaps, jvm->layout.array.data);
	for (size_t i = 0; i < MIN(count, MAX_HEAPS) && !start; i++)
		start = find_in_heap(jvm, memory_u64(jvm->memory, data + i * sizeof(data)),
				     address);
	return start;
}

static void read_name(const struct jvm *jvm, uint64_t start, char out[JVM_NAME_SIZE])
{
	jvm_read_name(jvm->memory, jvm_get(jvm, start, jvm->layout.blob.name), out);
}

static uint64_t read_identity(const struct jvm *jvm, const struct jvm_blob *blob)
{
	const struct jvm_layout *layout = &jvm->layout;
	if (!jvm_get(jvm, blob->start - layout->block.size, layout->block.used))
		return 0;
	uint64_t id = blob->kind == BLOB_COMPILED ?
			      jvm_get(jvm, blob->start, layout->nmethod.compile_id) :
			      jvm_get(jvm, blob->start, layout->blob.size);
	return jvm_get(jvm, blob->start, layout->blob.name) ^ id << 32;
}

bool jvm_blob_find(struct jvm *jvm, uint64_t address, struct jvm_blob *ret)
{
	const typeof(jvm->layout.blob) *layout = &jvm->layout.blob;
	uint64_t start = find_start(jvm, address);
	if (!start)
		return false;
	*ret = (struct jvm_blob){
		.start = start,
		.code = jvm_get(jvm, start, layout->code_begin) ?:
				start + jvm_get(jvm, start, layout->code_offset),
		.code_end = start + jvm_get(jvm, start, layout->data_offset),
		.kind = BLOB_STUB,
	};
	// Each of these is -1 in a blob that lacks it.
	uint64_t frame_size = jvm_get(jvm, start, layout->frame_size) * sizeof(uint64_t);
	uint64_t prologue_size = jvm_get(jvm, start, layout->frame_complete);
	ret->frame_size = frame_size < LARGEST_FRAME ? frame_size : 0;
	ret->frame_complete = prologue_size < INT16_MAX ? ret->code + prologue_size : 0;

	char name[JVM_NAME_SIZE];
	read_name(jvm, start, name);
	array_for_each(row, kinds) {
		if (starts_with(name, row->prefix))
			ret->kind = row->kind;
	}
	ret->identity = read_identity(jvm, ret);
	return *name && ret->identity && address >= ret->code && address < ret->code_end;
}

bool jvm_blob_is_current(const struct jvm *jvm, const struct jvm_blob *blob)
{
	return read_identity(jvm, blob) == blob->identity;
}

bool jvm_blob_is_past_body(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc)
{
	return blob->kind == BLOB_COMPILED &&
	       pc >= blob->start + jvm_get(jvm, blob->start, jvm->layout.nmethod.stub_offset);
}

static const struct script_function *stub_function(const struct jvm *jvm, const char *name,
						   bool is_runtime)
{
	char text[JVM_NAME_SIZE + sizeof("[]")];
	snprintf(text, sizeof(text), "[%s]", name);
	return runtime_function(&jvm->base,
				(struct script_function){ .name = text, .is_runtime = is_runtime });
}

// The list grows at its head while the JVM starts.
static void refresh_stubs(struct jvm *jvm)
{
	struct jvm_file *file = jvm->file;
	struct image_range symbol;
	if (!file->has_sought_stubs &&
	    image_find_symbol(file->base.image, "_ZN12StubCodeDesc5_listE", &symbol))
		file->stub_list = symbol.start;
	file->has_sought_stubs = true;
	uint64_t head =
		file->stub_list ? memory_u64(jvm->memory, jvm->base.bias + file->stub_list) : 0;
	if (!head || head == jvm->stubs_head)
		return;

	jvm->stubs_head = head;
	jvm->stubs.count = 0;
	struct stub_description stub = { .next = head };
	while (jvm->stubs.count < MAX_STUBS &&
	       memory_read(jvm->memory, stub.next, &stub, sizeof(stub))) {
		vector_push(&jvm->stubs, (struct jvm_stub){ stub.start, stub.end, stub.name });
		if (!stub.end && stub.start) // it is being generated
			jvm->stubs_head = 0;
	}
}

// The stubs that link calls are part of the runtime. The others do the work of a Java method.
static bool is_glue(const char *stub)
{
	static const char *const words[] = { "call_stub", "exception", "barrier", "Cont ",
					     "cont_" };
	array_for_each(word, words) {
		if (strstr(stub, *word))
			return true;
	}
	return false;
}

const struct script_function *jvm_blob_function(struct jvm *jvm, const struct jvm_blob *blob,
						uint64_t address)
{
	char name[JVM_NAME_SIZE];
	if (blob->kind == BLOB_ROUTINES) {
		refresh_stubs(jvm);
		vector_for_each(stub, &jvm->stubs) {
			if (address >= stub->start && address < stub->end &&
			    jvm_read_name(jvm->memory, stub->name, name))
				return stub_function(jvm, name, is_glue(name));
		}
	}
	read_name(jvm, blob->start, name);
	return stub_function(jvm, name, true);
}

struct code jvm_blob_code(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t address,
			  uint8_t *buffer, size_t size)
{
	if (address < blob->code || address >= blob->code_end)
		return (struct code){ .address = address };
	size = MIN(size, blob->code_end - address);
	bool is_read = memory_read(jvm->memory, address, buffer, size);
	return (struct code){ { buffer, is_read ? size : 0 }, address };
}

struct code jvm_blob_code_near(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc,
			       uint8_t buffer[2 * JVM_CPU_REACH])
{
	return jvm_blob_code(jvm, blob, MAX(blob->code, pc - JVM_CPU_REACH), buffer,
			     2 * JVM_CPU_REACH);
}

uint32_t jvm_blob_pushed_for_call(const struct jvm *jvm, const struct jvm_blob *blob, uint64_t pc)
{
	uint8_t bytes[2 * JVM_CPU_REACH];
	if (!jvm->cpu->pushed_for_call)
		return 0;
	return jvm->cpu->pushed_for_call(jvm_blob_code_near(jvm, blob, pc, bytes), pc);
}
