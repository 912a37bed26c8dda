#include "runtime/v8/frame.h"

#define MAX_FRAME_TYPE 63

// Offsets in bytecode.
#define ENTRY_OFFSET (-1)
#define UNKNOWN_OFFSET INT32_MIN // no position covers it

// No full collection ends, and has its free space reused, within this time. That of an empty heap
// takes just over a millisecond on a fast CPU.
#define HARMLESS_LAG_NS (500 * NS_PER_US)

static void add_script(const struct v8_frame *frame, const struct script_function *function,
		       uint32_t line)
{
	frame_list_add_script(frame->stack->list, function ?: frame->v8->unknown,
			      function ? line : 0);
}

// An anonymous copy of a builtin has no symbols, so its frame gets the address of the original.
static void add_native(const struct v8_frame *frame)
{
	const struct unwind_request *request = frame->stack->request;
	struct unwind_frame native = frame->native;
	if (frame->builtin && native.mapping->is_generated) {
		uint64_t pc = frame->builtin + frame->v8->base.bias;
		struct unwind_mapping *mapping = request->find_mapping(request->context, pc);
		if (v8_address_in_file(frame->v8, mapping, pc) == frame->builtin) {
			native.pc = pc;
			native.mapping = mapping;
		}
	}
	frame_list_add_native(frame->stack->list, native);
}

uint32_t v8_frame_type(const struct v8_frame *frame)
{
	uint64_t marker = frame->slots[SLOT_CONTEXT];
	return marker % 2 == 0 && marker / 2 <= MAX_FRAME_TYPE ? marker / 2 : 0;
}

static bool has_closure(const struct v8_frame *frame)
{
	return v8_is_pointer(frame->slots[SLOT_CONTEXT]) &&
	       v8_is_pointer(frame->slots[SLOT_CLOSURE]);
}

uint64_t v8_builtin_at(const struct v8_process *v8, const struct unwind_mapping *mapping,
		       uint64_t address)
{
	if (mapping && mapping->is_generated)
		return v8_builtin_in_copy(&v8->copies, v8->file->builtins, address);
	address = v8_address_in_file(v8, mapping, address);
	return v8_is_builtin(v8, address) ? address : 0;
}

// Copies the code that comes before `address`.
static bool read_code_before(const struct v8_frame *frame, uint64_t address, uint8_t *out,
			     size_t size)
{
	const struct unwind_request *request = frame->stack->request;
	const struct unwind_mapping *mapping = request->find_mapping(request->context, address - 1);
	uint64_t builtin = v8_builtin_at(frame->v8, mapping, address);
	if (!builtin)
		return mapping && memory_read(frame->stack->memory, address - size, out, size);
	struct code builtins = frame->v8->file->builtins;
	struct reader r = reader_at(builtins.bytes, builtin - size - builtins.address);
	reader_copy(&r, out, size);
	return !r.overrun;
}

static bool follows_call(const struct v8_frame *frame, uint64_t address)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct code code = { { bytes, sizeof(bytes) }, address - sizeof(bytes) };
	return read_code_before(frame, address, bytes, sizeof(bytes)) &&
	       frame->stack->request->arch->follows_call(code, address);
}

bool v8_follows(const struct v8_frame *frame, uint64_t address, const struct v8_pattern *pattern)
{
	uint8_t bytes[V8_MAX_PATTERN_SIZE];
	return pattern->size && read_code_before(frame, address, bytes, pattern->size) &&
	       memcmp(bytes, pattern->bytes, pattern->size) == 0;
}

static bool follows_dispatch(const struct v8_frame *frame, uint64_t address)
{
	array_for_each(dispatch, v8_cpu_of(frame)->dispatches) {
		if (v8_follows(frame, address, dispatch))
			return true;
	}
	return false;
}

bool v8_is_return_address(const struct v8_frame *frame, uint64_t address)
{
	return follows_call(frame, address) || follows_dispatch(frame, address);
}

static uint64_t innermost_register(const struct v8_frame *frame, unsigned number)
{
	uint64_t value = 0;
	register_get(frame->stack->request->registers, number, &value);
	return value;
}

// What was first read well after the event may have replaced what the frame refers to.
static bool is_late(const struct v8_frame *frame, const struct v8_lease *lease)
{
	return lease->first_ns > frame->stack->memory->event_ns + HARMLESS_LAG_NS;
}

// In a process that keeps freeing functions, a closure may have been replaced as well.
static bool may_be_successor(const struct v8_frame *frame, const struct v8_lease *lease)
{
	return is_late(frame, lease) &&
	       v8_functions_are_being_freed(&frame->v8->functions, lease->first_ns);
}

static const struct v8_bytecode *find_bytecode(const struct v8_frame *frame, uint64_t bytecode)
{
	struct v8_hints hints = { { frame->slots[SLOT_CLOSURE], frame->slots[SLOT_FEEDBACK_VECTOR],
				    frame->slots[SLOT_BYTECODE_OFFSET],
				    innermost_register(frame,
						       v8_cpu_of(frame)->closure_register) } };
	const struct v8_bytecode *found =
		v8_functions_find(&frame->v8->functions, bytecode, &hints);
	return found && may_be_successor(frame, &found->lease) ? NULL : found;
}

static void add_unoptimized(const struct v8_frame *frame, uint64_t bytecode, int64_t offset)
{
	const struct v8_bytecode *found = find_bytecode(frame, bytecode);
	add_script(frame, found ? found->function : NULL, v8_bytecode_line(found, offset));
}

// A handler stores its offset in the frame only before it calls something.
static void add_interpreted(const struct v8_frame *frame)
{
	uint64_t bytecode = frame->slots[SLOT_BYTECODE];
	int64_t data = frame->v8->file->layout.release.bytecode_data - V8_HEAP_TAG;
	int64_t offset = v8_smi(frame->slots[SLOT_BYTECODE_OFFSET]);
	uint64_t live = innermost_register(frame, v8_cpu_of(frame)->bytecode_offset_register);
	if (frame->stack->list->frames.count <= 1 &&
	    innermost_register(frame, v8_cpu_of(frame)->bytecode_register) == bytecode &&
	    live - data < v8_array_length(&frame->v8->heap, bytecode))
		offset = live;
	add_unoptimized(frame, bytecode, offset - data);
}

void v8_add_baseline(const struct v8_frame *frame, const struct v8_code *code)
{
	uint32_t offset = frame->native.pc - frame->native.is_return - code->start;
	const struct v8_position *position = v8_position_at(&code->positions, offset);
	uint64_t bytecode = frame->slots[SLOT_BYTECODE];
	if (offset < code->prologue_size || !bytecode)
		add_unoptimized(frame, code->bytecode, ENTRY_OFFSET);
	else if (position && (bytecode == code->bytecode ||
			      v8_cast(&frame->v8->heap, bytecode, V8_BYTECODE) == code->bytecode))
		add_unoptimized(frame, bytecode, position->source);
	else
		add_unoptimized(frame, bytecode, UNKNOWN_OFFSET);
}

static bool was_in_place(const struct v8_frame *frame, const struct v8_code *code)
{
	uint64_t closure = frame->slots[SLOT_CLOSURE] ?:
				   innermost_register(frame, v8_cpu_of(frame)->closure_register);
	return !is_late(frame, &code->lease) ||
	       (!may_be_successor(frame, &code->lease) &&
		v8_shared_of_closure(&frame->v8->heap, closure) == code->shared);
}

static const struct v8_position *optimized_position(const struct v8_frame *frame,
						    const struct v8_code *code)
{
	int64_t offset = frame->native.pc - code->start;
	const struct v8_position *trampoline = v8_position_exactly_at(&code->trampolines, offset);
	if (!trampoline && !frame->native.is_return)
		return v8_position_at(&code->positions, offset);
	offset = trampoline ? trampoline->source : offset;
	return v8_position_exactly_at(&code->call_sites, offset) ?:
		       v8_position_at(&code->positions, offset - 1);
}

static void add_optimized(const struct v8_frame *frame, const struct v8_code *code)
{
	if (!code->function || !was_in_place(frame, code))
		return add_script(frame, NULL, 0);
	if (code->is_approximate && !frame->v8->has_noted_approximation) {
		frame->v8->has_noted_approximation = true;
		runtime_note(
			&frame->v8->base,
			"in code from Node 24's Maglev compiler, the innermost JavaScript line and inlined function are approximate");
	}
	// Without positions, any of the inlined functions may be running.
	if (code->calls.count && !code->positions.all.count)
		add_script(frame, NULL, 0);
	const struct v8_position *position = optimized_position(frame, code);
	uint32_t line = position ? (uint32_t)position->source : code->function->line;
	for (int32_t inlining = position ? position->inlining : -1; inlining >= 0;) {
		struct v8_inlined_call call = { .inlining = -1 };
		if ((size_t)inlining < code->calls.count)
			call = code->calls.items[inlining];
		add_script(frame, call.function, line);
		line = call.line;
		inlining = call.inlining;
	}
	add_script(frame, code->function, line);
}

// A frame with a closure may be the builtin's own, as for Array.prototype.map. Or else the builtin
// is entering, leaving or deoptimising a script's function, and the frame is that function's.
static void add_builtin_with_closure(const struct v8_frame *frame)
{
	struct v8_process *v8 = frame->v8;
	// The deoptimiser makes frames that return to the start of a builtin, which resumes them.
	if (follows_dispatch(frame, frame->native.pc) ||
	    (frame->native.is_return && !follows_call(frame, frame->native.pc)))
		return add_interpreted(frame);
	bool calls_native = frame->stack->list->frames.count &&
			    !vector_last(&frame->stack->list->frames)->function;
	add_native(frame);
	uint64_t closure = frame->slots[SLOT_CLOSURE], key = closure ^ frame->builtin << 32;
	uint64_t *proven = &v8->builtin_closures[hash_u64(key) % V8_BUILTIN_CLOSURES];
	if (*proven == key || !frame->slots[SLOT_BYTECODE])
		return;
	uint64_t shared = v8_shared_of_closure(&v8->heap, closure);
	uint64_t bytecode = v8_bytecode_of_shared(&v8->heap, shared);
	if (shared && !bytecode)
		*proven = key;
	else if (bytecode == frame->slots[SLOT_BYTECODE])
		add_unoptimized(frame, bytecode, UNKNOWN_OFFSET);
	else if (bytecode && calls_native)
		add_script(frame, v8_function_of_shared(&v8->functions, shared), 0);
	else if (bytecode ||
		 v8_bytecode_map_get(&v8->functions.by_bytecode, frame->slots[SLOT_BYTECODE]))
		add_script(frame, NULL, 0);
}

bool v8_frame_is_wasm(const struct v8_frame *frame)
{
	return !frame->builtin && v8_frame_type(frame) == frame->v8->file->layout.wasm_frame;
}

bool v8_add_frames(const struct v8_frame *frame, const struct v8_code *code)
{
	if (code && code->kind == V8_CODE_OPTIMIZED)
		add_optimized(frame, code);
	else if (code && code->kind == V8_CODE_BASELINE)
		v8_add_baseline(frame, code);
	else if (code && code->kind == V8_CODE_REGEXP)
		add_script(frame, frame->v8->regexp, 0);
	else if (v8_frame_is_wasm(frame))
		add_script(frame, frame->v8->wasm, 0);
	else if (has_closure(frame) && (frame->builtin || code))
		add_builtin_with_closure(frame);
	else if (has_closure(frame))
		add_unoptimized(frame, frame->slots[SLOT_BYTECODE], UNKNOWN_OFFSET);
	else if (!frame->builtin && (code || v8_frame_type(frame)))
		add_script(frame, frame->v8->stub, 0);
	else
		add_native(frame);
	return code || v8_frame_type(frame) || has_closure(frame) ||
	       (frame->builtin && !frame->native.is_return);
}
