// HotSpot's frames. There is a small JVM whose thread is in compiled code, with an inlined method,
// called from the interpreter. The input chooses a CPU and an instruction, and then damages that
// JVM: each three bytes are an offset in its memory and a new value.
#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "fuzz.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/set.h"

#define MEMORY_AT 0x10000
#define AT(member) (MEMORY_AT + offsetof(struct fake_jvm, member))
#define OFFSET(type, member) offsetof(struct fake_##type, member)
#define SEGMENT_SHIFT 8
#define ON_AARCH64 0x8000 // in the first two bytes

struct fake_row {
	uint64_t owner, name, at;
};

struct fake_symbol {
	uint16_t length;
	char body[22];
};

struct fake_method {
	uint64_t const_method, pool;
	uint32_t words;
	uint16_t flags, code_size, name_index, unused[3];
	uint8_t code[8], lines[8];
};

struct fake_blob {
	uint64_t used; // the block's header
	uint64_t name, code_begin, method, scopes_begin, zero;
	uint32_t frame_size, frame_complete, code_end, metadata_at, pcs_at, pcs_end;
	uint8_t code[48];
	uint64_t metadata[2];
	uint32_t pcs[4][2];
	uint8_t scopes[16];
} __attribute__((aligned(1 << SEGMENT_SHIFT)));

#define IN_BLOB(member) (OFFSET(blob, member) - OFFSET(blob, name))

static struct fake_jvm {
	struct fake_blob blobs[3]; // compiled, the interpreter, stubs
	uint64_t exports[JVM_EXPORTS];
	uint64_t version, heaps, low, high, call_stub_return, collected_heap, zero, stub_list;
	uint64_t stub[5], heap_array[2], heap_pointer;
	struct fake_heap {
		uint64_t low, high, segmap, segmap_high, shift;
	} heap;
	uint8_t segmap[8];
	struct fake_method methods[2];
	struct fake_pool {
		uint64_t holder, cache, length, source_index, class_name, entries[3];
	} pool;
	struct fake_symbol symbols[3];
	uint64_t stack[20] __attribute__((aligned(16)));
	struct fake_row fields[64], types[6];
	char strings[2560];
} __attribute__((aligned(1024))) process; // memory is read in whole blocks of that size

static const struct fact {
	const char *owner, *name;
	uint64_t at;
} facts[] = {
	{ "Abstract_VM_Version", "_vm_major_version", AT(version) },
	{ "JVMFlag", "flags", AT(zero) },
	{ "JVMFlag", "numFlags", AT(version) },
	{ "JVMFlag", "_name" },
	{ "JVMFlag", "_addr" },
	{ "Universe", "_collectedHeap", AT(collected_heap) },
	{ "PerfMemory", "_start", AT(zero) },
	{ "CollectedHeap", "_total_collections" },
	{ "StubRoutines", "_call_stub_return_address", AT(call_stub_return) },
	{ "CodeCache", "_heaps", AT(heaps) },
	{ "CodeCache", "_low_bound", AT(low) },
	{ "CodeCache", "_high_bound", AT(high) },
	{ "GrowableArrayBase", "_len" },
	{ "GrowableArray<int>", "_data", sizeof(uint64_t) },
	{ "CodeHeap", "_memory" },
	{ "CodeHeap", "_segmap", OFFSET(heap, segmap) },
	{ "CodeHeap", "_log2_segment_size", OFFSET(heap, shift) },
	{ "VirtualSpace", "_low" },
	{ "VirtualSpace", "_high", OFFSET(heap, high) },
	{ "HeapBlock::Header", "_used" },
	{ "CodeBlob", "_name" },
	{ "CodeBlob", "_size", IN_BLOB(code_end) },
	{ "CodeBlob", "_frame_size", IN_BLOB(frame_size) },
	{ "CodeBlob", "_frame_complete_offset", IN_BLOB(frame_complete) },
	{ "CodeBlob", "_data_offset", IN_BLOB(code_end) },
	{ "CodeBlob", "_code_begin", IN_BLOB(code_begin) },
	{ "nmethod", "_method", IN_BLOB(method) },
	{ "nmethod", "_compile_id", IN_BLOB(zero) },
	{ "nmethod", "_osr_entry_point", IN_BLOB(zero) },
	{ "nmethod", "_stub_offset", IN_BLOB(code_end) },
	{ "nmethod", "_orig_pc_offset", IN_BLOB(zero) },
	{ "nmethod", "_deopt_handler_offset", IN_BLOB(zero) },
	{ "nmethod", "_deopt_mh_handler_offset", IN_BLOB(zero) },
	{ "nmethod", "_scopes_pcs_offset", IN_BLOB(pcs_at) },
	{ "nmethod", "_dependencies_offset", IN_BLOB(pcs_end) },
	{ "nmethod", "_metadata_offset", IN_BLOB(metadata_at) },
	{ "CompiledMethod", "_scopes_data_begin", IN_BLOB(scopes_begin) },
	{ "PcDesc", "_pc_offset" },
	{ "PcDesc", "_scope_decode_offset", sizeof(uint32_t) },
	{ "Method", "_constMethod" },
	{ "ConstMethod", "_constants", OFFSET(method, pool) },
	{ "ConstMethod", "_constMethod_size", OFFSET(method, words) },
	{ "ConstMethod", "_flags", OFFSET(method, flags) },
	{ "ConstMethod", "_code_size", OFFSET(method, code_size) },
	{ "ConstMethod", "_name_index", OFFSET(method, name_index) },
	{ "ConstantPool", "_pool_holder" },
	{ "ConstantPool", "_cache", OFFSET(pool, cache) },
	{ "ConstantPool", "_length", OFFSET(pool, length) },
	{ "ConstantPool", "_source_file_name_index", OFFSET(pool, source_index) },
	{ "Klass", "_name", OFFSET(pool, class_name) },
	{ "Symbol", "_length" },
	{ "Symbol", "_body", OFFSET(symbol, body) },
	// The sizes of types.
	{ "JVMFlag", NULL, sizeof(uint64_t) },
	{ "HeapBlock", NULL, OFFSET(blob, name) },
	{ "PcDesc", NULL, sizeof(process.blobs->pcs[0]) },
	{ "ConstMethod", NULL, OFFSET(method, code) },
	{ "ConstantPool", NULL, OFFSET(pool, entries) },
};

static uint64_t add_string(const char *text)
{
	char *at = process.strings;
	while (*at && !string_equal(at, text))
		at += strlen(at) + 1;
	memcpy(at, text, strlen(text) + 1);
	return AT(strings) + (at - process.strings);
}

static void add_tables(void)
{
	struct fake_row *field = process.fields, *type = process.types;
	array_for_each(fact, facts)
		*(fact->name ? field++ : type++) =
			(struct fake_row){ add_string(fact->owner),
					   add_string(fact->name ?: "type"), fact->at };
	const uint64_t exports[JVM_EXPORTS] = {
		[JVM_FIELDS] = AT(fields),
		[JVM_FIELD_STRIDE] = sizeof(*field),
		[JVM_FIELD_NAME] = OFFSET(row, name),
		[JVM_FIELD_OFFSET] = OFFSET(row, at),
		[JVM_FIELD_ADDRESS] = OFFSET(row, at),
		[JVM_TYPES] = AT(types),
		[JVM_TYPE_STRIDE] = sizeof(*type),
		[JVM_TYPE_SIZE] = OFFSET(row, at),
	};
	memcpy(process.exports, exports, sizeof(exports));
}

static void add_blobs(void)
{
	static const char *const names[] = { "nmethod", "Interpreter", "StubRoutines" };
	static const struct fake_blob models[] = {
		// push rbp; sub rsp, 16; push rax; pop rax; call; add rsp, 16; pop rbp; ret
		{ .code = "\x55\x48\x83\xec\x10\x50\x58\xe8\1\0\0\0\x48\x83\xc4\x10\x5d\xc3",
		  .frame_size = 4,
		  .frame_complete = 5,
		  .metadata = { AT(methods[0]), AT(methods[1]) },
		  .pcs = { { UINT32_MAX }, { 12, 4 }, { 48 }, { 48 } },
		  .scopes = { 0, 0, 1, 2, 1, 2, 5 } },
		// A return entry, an exit, and a method's entry.
		{ .code = "\x48\x8b\x65\xf0\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5\x58\x50\x55\x48\x8b\xec" },
		{ .code = "\x55\x48\x8b\xec\xff\xd1\xc9\xc3" },
	};
	for (size_t i = 0; i < ARRAY_LEN(models); i++) {
		struct fake_blob *blob = &process.blobs[i];
		uint64_t at = AT(blobs) + i * sizeof(*blob);
		*blob = models[i];
		blob->used = 1;
		blob->name = add_string(names[i]);
		blob->code_begin = at + OFFSET(blob, code);
		blob->method = AT(methods[0]);
		blob->scopes_begin = at + OFFSET(blob, scopes);
		blob->code_end = blob->metadata_at = IN_BLOB(metadata);
		blob->pcs_at = IN_BLOB(pcs);
		blob->pcs_end = IN_BLOB(scopes);
	}
}

static void build_process(void)
{
	process = (struct fake_jvm){
		.version = 17,
		.heaps = AT(heap_array),
		.low = AT(blobs),
		.high = AT(exports),
		.call_stub_return = AT(blobs[2].code[6]),
		.collected_heap = AT(zero),
		.stub_list = AT(stub),
		.stub = { 0, 0, AT(symbols[2].body), AT(blobs[2].code), AT(blobs[2].metadata) },
		.heap_array = { 1, AT(heap_pointer) },
		.heap_pointer = AT(heap),
		.heap = { AT(blobs), AT(exports), AT(segmap), 0, SEGMENT_SHIFT },
		.pool = { AT(pool),
			  7,
			  3,
			  1,
			  AT(symbols[0]),
			  { 0, AT(symbols[1]), AT(symbols[2]) } },
		.symbols = { { 22, "p/A$$Lambda$1+0x000001" }, { 5, "outer" }, { 5, "inner" } },
		.stack = { [2] = AT(stack[14]),
			   AT(blobs[1].code), // the compiled frame
			   [6] = AT(methods[0].code),
			   [8] = 7,
			   [11] = AT(methods[0]),
			   AT(stack[4]),
			   AT(stack[16]),
			   AT(stack[18]),
			   AT(blobs[2].code[6]) },
	};
	for (uint16_t i = 0; i < 2; i++)
		process.methods[i] = (struct fake_method){
			.const_method = AT(methods) + i * sizeof(*process.methods),
			.pool = AT(pool),
			.words = sizeof(*process.methods) / sizeof(uint64_t),
			.flags = 1,
			.code_size = sizeof(process.methods->code),
			.name_index = i + 1,
			.lines = { 0xff, 0, 20, 4 << 3 | 1 },
		};
	add_tables();
	add_blobs();
}

static void port_to_aarch64(void)
{
	static const uint32_t code[][sizeof(process.blobs->code) / sizeof(uint32_t)] = {
		// sub sp, sp, 32; stp fp, lr, [sp, 16]; bl; ldp fp, lr, [sp, 16]; add sp, sp, 32;
		// ret
		{ 0xd10083ff, 0xa9017bfd, 0x94000001, 0xa9417bfd, 0x910083ff, 0xd65f03c0 },
		// A return entry, an exit, and a method's entry.
		{ 0xf85f03b4, 0xf81f03bf, 0x910003bf, 0xa8c17bfd, 0x927cee9f, 0xd65f03c0,
		  0xa9ba5bf4, 0xa9057bfd, 0x910143fd, 0xa90437ff, 0xd61f0120 },
		{ 0xa9bf7bfd, 0x910003fd, 0xd63f0080, 0x910003bf, 0xa8c17bfd, 0xd65f03c0 },
	};
	for (size_t i = 0; i < ARRAY_LEN(code); i++)
		memcpy(process.blobs[i].code, code[i], sizeof(*code));
	process.blobs[0].frame_complete = 8;
	process.call_stub_return = process.stack[15] = AT(blobs[2].code[12]);
	// The interpreted frame has one more word, below its method.
	memmove(&process.stack[5], &process.stack[6], 3 * sizeof(*process.stack));
	process.stack[3] |= UINT64_C(0x2a) << 48; // a signature
}

static struct unwind_mapping *find_mapping(void *context UNUSED, uint64_t address)
{
	static struct unwind_mapping code_cache = { AT(blobs), AT(exports), .is_generated = true };
	return address >= code_cache.start && address < code_cache.end ? &code_cache : NULL;
}

static void ignore_note(void *context UNUSED, const char *text UNUSED)
{
}

void fuzz_hotspot(struct reader input)
{
	bool is_intact = input.left <= 2;
	uint16_t choice = reader_u16(&input);
	const struct arch *arch = choice & ON_AARCH64 ? &arch_aarch64 : &arch_x86_64;
	uint64_t pc = AT(blobs) + choice % ON_AARCH64 % sizeof(process.blobs);
	build_process();
	if (arch == &arch_aarch64)
		port_to_aarch64();
	while (input.left >= 3) {
		uint16_t offset = reader_u16(&input) % sizeof(process);
		((uint8_t *)&process)[offset] = reader_u8(&input);
	}

	struct jvm_file file = { { &hotspot_runtime }, .has_sought_stubs = true, AT(stub_list) };
	for (size_t i = 0; i < JVM_EXPORTS; i++)
		file.exports[i] = AT(exports) + i * sizeof(uint64_t);
	struct runtime_host host = { .note = ignore_note };
	struct runtime_set set = { 0 };
	runtime_set_attach(&set, &(struct runtime){ &file.base, &host });
	struct registers registers = { pc };
	for (unsigned i = 0; i < arch->ra; i++)
		register_set(&registers, i, AT(stack[14]));
	register_set(&registers, arch->sp, AT(stack));
	struct unwind_request request = {
		.arch = arch,
		.registers = &registers,
		.stack = { AT(stack), { (uint8_t *)process.stack, sizeof(process.stack) } },
		.find_mapping = find_mapping,
	};
	struct target_memory memory =
		fuzz_memory(MEMORY_AT, (struct span){ (uint8_t *)&process, sizeof(process) });
	struct frame_list list = { 0 };

	// The second walk finds what the first has cached.
	for (int round = 0; round < 2; round++) {
		struct runtime_stack stack = { &request, request.stack, &memory, .list = &list };
		struct unwind_frame scratch[16];
		target_memory_select(&memory, 1, 1, now_ns());
		runtime_set_walk(&set, &stack, scratch, ARRAY_LEN(scratch));
		vector_for_each(frame, &list.frames)
			assert(!frame->function || *frame->function->name);
		if (is_intact && pc == AT(blobs[0].code) + process.blobs[0].frame_complete)
			assert(list.frames.count == 4 && list.frames.items[0].line == 11 &&
			       string_equal(list.frames.items[2].function->name,
					    "p.A$$Lambda.outer"));
	}
	runtime_set_clear(&set);
	hotspot_runtime.release(&file.base);
	vector_free(&list.frames);
	target_memory_deinit(&memory);
	script_functions_deinit(&host.functions);
}
