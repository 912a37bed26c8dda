#include "runtime/v8/codes.h"

#include "runtime/v8/deopt_points.h"

#define STREAM_CODE 8
#define WRAPPER_SHARED 8
#define KIND_MASK 15

#define HEADER_ALIGNMENT 16
#define MAX_HEADER_SIZE 128
#define MAX_CODE_SIZE MIB(1)
#define SEARCH_WORDS 128
#define MAX_PROLOGUE_SIZE 64
#define MAX_INLINED_CALLS 1024
#define SAFEPOINTS_HEADER_SIZE 16
#define MAX_SAFEPOINT_SIZE 16

// The Code object for the instructions that follow `header`.
static uint64_t object_of(struct v8_heap *heap, uint64_t header)
{
	const struct v8_release *release = &heap->layout->release;
	enum v8_type type = v8_type_of_map(heap, v8_word(heap, header, 0));
	if (!release->code_stream)
		return type == V8_CODE ? header : 0;
	if (type != V8_INSTRUCTION_STREAM)
		return 0;
	uint64_t object = v8_field(heap, header, STREAM_CODE, V8_CODE);
	return v8_word(heap, object, release->code_stream) == header ? object : 0;
}

// The nearest header before `address`, or 0.
static uint64_t search_header(struct v8_heap *heap, uint64_t address)
{
	uint64_t words[SEARCH_WORDS];
	for (uint64_t block = address & -sizeof(words);
	     address - block < MAX_CODE_SIZE &&
	     memory_read(heap->memory, block, words, sizeof(words));
	     block -= sizeof(words)) {
		for (int i = SEARCH_WORDS - HEADER_ALIGNMENT / 8; i >= 0;
		     i -= HEADER_ALIGNMENT / 8) {
			uint64_t header = block + 8 * (uint64_t)i + V8_HEAP_TAG;
			if (header < address && v8_is_pointer(words[i]) && object_of(heap, header))
				return header;
		}
	}
	return 0;
}

static uint64_t shared_of_data(struct v8_heap *heap, uint64_t data)
{
	uint64_t owner = v8_element(heap, data, heap->layout->release.deopt_id + 1);
	uint64_t wrapper = v8_cast(heap, owner, V8_SHARED_WRAPPER);
	return v8_cast(heap, wrapper ? v8_word(heap, wrapper, WRAPPER_SHARED) : owner, V8_SHARED);
}

// Reads what tells this code from any that may later take its place.
static bool read_header(struct v8_heap *heap, uint64_t header, struct v8_code *ret)
{
	const struct v8_release *release = &heap->layout->release;
	uint64_t object = object_of(heap, header);
	*ret = (struct v8_code){
		.start = release->code_stream ?
				 v8_word(heap, object, release->code_instructions) :
				 header - V8_HEAP_TAG + heap->layout->cpu->code_header_size,
		.size = v8_u32(heap, object, release->code_size),
		.header = header,
		.object = object,
	};
	uint32_t kind = v8_u32(heap, object, release->code_flags) & KIND_MASK;
	if (kind == release->regexp_kind) {
		ret->kind = V8_CODE_REGEXP;
	} else if (kind == release->baseline_kind) {
		ret->kind = V8_CODE_BASELINE;
		ret->bytecode = v8_bytecode_of_code(heap, object);
	} else if (kind > release->baseline_kind) {
		ret->kind = V8_CODE_OPTIMIZED;
		ret->is_maglev = kind == release->baseline_kind + 1U;
		uint64_t data = v8_word(heap, object, release->code_data);
		ret->optimization_id = v8_element(heap, data, release->deopt_id);
		ret->shared = shared_of_data(heap, data);
	}
	return object && ret->start - header <= MAX_HEADER_SIZE && ret->size <= MAX_CODE_SIZE;
}

static uint32_t measure_prologue(struct v8_heap *heap, const struct v8_code *code)
{
	uint8_t bytes[MAX_PROLOGUE_SIZE];
	struct code prologue = { { bytes, MIN(sizeof(bytes), code->size) }, code->start };
	memory_read(heap->memory, code->start, bytes, prologue.bytes.size);
	struct transfer transfer = { .kind = TRANSFER_PLAIN };
	uint32_t size = 0;
	while (transfer.kind != TRANSFER_CALL &&
	       heap->layout->cpu->arch->decode_transfer(prologue, code->start + size, &transfer))
		size += transfer.length;
	return size;
}

static void load_baseline(struct v8_heap *heap, struct v8_code *code)
{
	AUTO_BUFFER struct buffer table = { 0 };
	AUTO_BUFFER struct buffer bytecode = { 0 };
	uint64_t array = v8_word(heap, code->object, heap->layout->release.code_positions);
	v8_decode_bytecode_offsets(v8_read_byte_array(heap, array, &table),
				   v8_read_bytecode(heap, code->bytecode, &bytecode),
				   heap->layout->bytecode_sizes, &code->positions);
	code->prologue_size = measure_prologue(heap, code);
}

// The functions whose code one piece of optimised code has.
struct inlining {
	struct v8_functions *functions;
	uint64_t scripts[1 + MAX_INLINED_CALLS]; // the outer function's, then by call
	size_t count;
};

static uint32_t line_of(const struct inlining *inlining, struct v8_position position)
{
	struct v8_functions *functions = inlining->functions;
	size_t index = position.inlining + 1;
	uint64_t script = index < inlining->count ? inlining->scripts[index] : 0;
	return v8_script_line(v8_scripts_find(&functions->scripts, functions->heap, script),
			      position.source);
}

static void load_calls(struct inlining *inlining, struct v8_code *code, uint64_t data)
{
	struct v8_heap *heap = inlining->functions->heap;
	const struct v8_release *release = &heap->layout->release;
	AUTO_BUFFER struct buffer bytes = { 0 };
	uint64_t literals = v8_element(heap, data, release->deopt_literals);
	uint64_t table = v8_element(heap, data, release->deopt_id + 2);
	struct reader r = reader_at(v8_read_byte_array(heap, table, &bytes), 0);
	while (r.left >= 2 * sizeof(uint64_t) && code->calls.count < MAX_INLINED_CALLS) {
		struct v8_position position = v8_unpack_position(reader_u64(&r));
		int32_t literal = reader_u64(&r); // -1 for the outer function
		uint64_t shared =
			literal < 0 ? code->shared :
				      v8_cast(heap, v8_element(heap, literals, literal), V8_SHARED);
		if (position.inlining >= (int32_t)code->calls.count)
			return;
		struct v8_inlined_call call = {
			.function = v8_function_of_shared(inlining->functions, shared),
			.line = line_of(inlining, position),
			.inlining = position.inlining,
		};
		vector_push(&code->calls, call);
		inlining->scripts[inlining->count++] = v8_script_of_shared(heap, shared);
	}
}

// The table of safepoints follows the instructions.
static void load_trampolines(struct v8_heap *heap, struct v8_code *code)
{
	const struct v8_release *release = &heap->layout->release;
	AUTO_BUFFER struct buffer bytes = { 0 };
	uint64_t table = code->start + code->size;
	size_t count = memory_u32(heap->memory, table + 4 * release->safepoints_count_slots);
	size_t size = SAFEPOINTS_HEADER_SIZE + MIN(count, code->size) * MAX_SAFEPOINT_SIZE;
	// The size is an upper bound, and may reach past the end of the mapping.
	struct span span = v8_read(heap, table, size, &bytes);
	if (!span.size)
		span = v8_read(heap, table, size - (table + size) % KIB(4), &bytes);
	v8_decode_trampolines(release, span, code->is_maglev, &code->trampolines);
}

static void load_optimized(struct v8_functions *functions, struct v8_code *code)
{
	struct v8_heap *heap = functions->heap;
	const struct v8_release *release = &heap->layout->release;
	uint64_t data = v8_word(heap, code->object, release->code_data);
	code->function = v8_function_of_shared(functions, code->shared);
	if (!code->function)
		return;
	struct inlining inlining = { functions, { v8_script_of_shared(heap, code->shared) }, 1 };
	load_calls(&inlining, code, data);

	AUTO_BUFFER struct buffer bytes = { 0 };
	uint64_t table = v8_word(heap, code->object, release->code_positions);
	v8_decode_positions(release, v8_read_byte_array(heap, table, &bytes), &code->positions);
	vector_for_each(position, &code->positions.all)
		position->source = line_of(&inlining, *position);
	load_trampolines(heap, code);
	if (code->is_maglev && release->has_known_translations)
		v8_load_deopt_points(functions, code, data);
}

static void code_destroy(struct v8_code *code)
{
	vector_free(&code->positions.all);
	vector_free(&code->calls);
	vector_free(&code->call_sites.all);
	vector_free(&code->trampolines.all);
	free(code);
}

static size_t first_ending_after(const struct v8_codes *codes, uint64_t address)
{
	struct v8_code **all = codes->all.items;
	return partition_point(i, codes->all.count, all[i]->start + all[i]->size <= address);
}

// Replaces all the code that it overlaps.
static void insert(struct v8_codes *codes, struct v8_code *code)
{
	vector_reserve(&codes->all, codes->all.count + 1);
	struct v8_code **all = codes->all.items;
	size_t first = first_ending_after(codes, code->start), end = first;
	for (; end < codes->all.count && all[end]->start < code->start + code->size; end++)
		code_destroy(all[end]);
	memmove(all + first + 1, all + end, (codes->all.count - end) * sizeof(struct v8_code *));
	codes->all.count += first + 1 - end;
	all[first] = code;
	codes->size += sizeof(*code) + code->calls.capacity * sizeof(struct v8_inlined_call) +
		       (code->positions.all.capacity + code->call_sites.all.capacity +
			code->trampolines.all.capacity) *
			       sizeof(struct v8_position);
}

static struct v8_code *load(struct v8_codes *codes, uint64_t address)
{
	struct v8_heap *heap = codes->functions->heap;
	struct v8_code found;
	if (!read_header(heap, search_header(heap, address), &found) ||
	    address - found.start >= found.size)
		return NULL;
	struct v8_code *code = xmemdup(&found, sizeof(found));
	if (code->kind == V8_CODE_BASELINE)
		load_baseline(heap, code);
	if (code->kind == V8_CODE_OPTIMIZED)
		load_optimized(codes->functions, code);
	insert(codes, code);
	return code;
}

static bool is_in_place(struct v8_functions *functions, const struct v8_code *known)
{
	struct v8_heap *heap = functions->heap;
	struct v8_code now;
	if (!read_header(heap, known->header, &now) || now.size != known->size ||
	    now.kind != known->kind)
		return false;
	if (now.kind != V8_CODE_OPTIMIZED)
		return now.bytecode == known->bytecode;
	// V8 drops the data of optimised code when the last frame leaves it for good. Then
	// nothing tells it from a successor of the same size.
	if (!now.shared)
		return now.object == known->object &&
		       !v8_functions_are_being_freed(functions, heap->memory->refreshed_ns);
	// A new worker gets the code addresses of one that has ended, and counts its ids afresh.
	return known->function && now.optimization_id == known->optimization_id &&
	       now.shared == known->shared;
}

const struct v8_code *v8_codes_find(struct v8_codes *codes, uint64_t address, uint64_t closure)
{
	struct v8_heap *heap = codes->functions->heap;
	size_t index = first_ending_after(codes, address);
	struct v8_code *known = index < codes->all.count ? codes->all.items[index] : NULL;
	known = known && known->start <= address ? known : NULL;
	if (known && v8_lease_covers(&known->lease, heap->memory->event_ns, closure))
		return known;
	uint64_t checked_ns = heap->memory->refreshed_ns;
	struct v8_code *code =
		known && is_in_place(codes->functions, known) ? known : load(codes, address);
	if (code)
		v8_lease_renew(&code->lease, checked_ns, closure);
	// Memory that is gone has no successor, as when the process has ended.
	else if (known && known->lease.closure == closure && !v8_word(heap, known->header, 0))
		return known;
	return code;
}

void v8_codes_clear(struct v8_codes *codes)
{
	vector_for_each(code, &codes->all)
		code_destroy(*code);
	vector_free(&codes->all);
	codes->size = 0;
}
