#include "runtime/v8/functions.h"

#define SHARED_DATA 8
#define FEEDBACK_VECTOR_SHARED 24
#define INTERPRETER_DATA_BYTECODE 8
#define DEBUG_INFO_SCRIPT 24

#define REUSE_PERIOD_NS NS_PER_S

#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_VARIABLE_PART 32
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)
// From this many context locals on, one hash table replaces their names.
#define SCOPE_MANY_LOCALS 75

uint64_t v8_shared_of_closure(struct v8_heap *heap, uint64_t closure)
{
	return v8_field(heap, v8_cast(heap, closure, V8_CLOSURE),
			heap->layout->release.closure_shared, V8_SHARED);
}

// With --interpreted-frames-native-stack, another object comes between.
static uint64_t unwrap_bytecode(struct v8_heap *heap, uint64_t data)
{
	return v8_cast(heap, data, V8_BYTECODE) ?:
		       v8_field(heap, v8_cast(heap, data, V8_INTERPRETER_DATA),
				INTERPRETER_DATA_BYTECODE, V8_BYTECODE);
}

uint64_t v8_bytecode_of_code(struct v8_heap *heap, uint64_t code)
{
	return unwrap_bytecode(heap, v8_word(heap, code, heap->layout->release.code_data));
}

uint64_t v8_bytecode_of_shared(struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_word(heap, shared, SHARED_DATA);
	uint64_t baseline = v8_cast(heap, data, V8_CODE);
	return baseline ? v8_bytecode_of_code(heap, baseline) : unwrap_bytecode(heap, data);
}

uint64_t v8_script_of_shared(struct v8_heap *heap, uint64_t shared)
{
	uint64_t word = v8_word(heap, shared, heap->layout->release.shared_script);
	return v8_cast(heap, word, V8_SCRIPT) ?:
		       v8_field(heap, v8_cast(heap, word, V8_DEBUG_INFO), DEBUG_INFO_SCRIPT,
				V8_SCRIPT);
}

// A function's number within its script. It is 0 for the script's top level.
static uint32_t literal_id(struct v8_heap *heap, uint64_t shared)
{
	return v8_u32(heap, shared, heap->layout->release.shared_literal_id);
}

// A name is a string, or the small integer 0 for none.
static bool read_name(struct v8_heap *heap, uint64_t word, struct buffer *out)
{
	return !word || v8_read_text(heap, word, out);
}

// Reads a function's name, and the character at which its parameters start.
static bool read_scope(struct v8_heap *heap, uint64_t scope, struct buffer *name,
		       int32_t *ret_start)
{
	bool position_is_first = heap->layout->release.scope_starts_with_position;
	uint64_t flags = v8_word(heap, scope, SCOPE_FLAGS);
	flags = position_is_first ? flags : (uint32_t)v8_smi(flags);
	size_t locals = (uint32_t)v8_smi(v8_word(heap, scope, SCOPE_LOCAL_COUNT));
	size_t names = locals < SCOPE_MANY_LOCALS ? locals : 1;
	size_t at = SCOPE_VARIABLE_PART + 8 * (2 * position_is_first + names + locals);
	if (flags & SCOPE_HAS_NAME) {
		if (!read_name(heap, v8_word(heap, scope, at), name))
			return false;
		at += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		uint64_t inferred = v8_field(heap, scope, at, V8_STRING); // or `undefined`
		if (!name->size && !read_name(heap, inferred, name))
			return false;
		at += 8;
	}
	*ret_start = v8_smi(v8_word(heap, scope, position_is_first ? SCOPE_VARIABLE_PART : at));
	return true;
}

static const struct v8_script *script_of(struct v8_functions *functions, uint64_t shared)
{
	return v8_scripts_find(&functions->scripts, functions->heap,
			       v8_script_of_shared(functions->heap, shared));
}

const struct script_function *v8_function_of_shared(struct v8_functions *functions, uint64_t shared)
{
	struct v8_heap *heap = functions->heap;
	AUTO_BUFFER struct buffer name = { 0 };
	int32_t start = 0;
	// A new script refreshes the memory, so the name is never that of an earlier function.
	const struct v8_script *script = script_of(functions, shared);
	uint64_t scope = v8_field(heap, shared, heap->layout->release.shared_scope, V8_SCOPE_INFO);
	if (!script || !scope ||
	    (literal_id(heap, shared) && !read_scope(heap, scope, &name, &start)) ||
	    v8_script_id(heap, v8_script_of_shared(heap, shared)) != script->id)
		return NULL;
	struct script_function function = {
		.name = name.size ? buffer_text(&name) : "(anonymous)",
		.file = script->path,
		.line = v8_script_line(script, start),
	};
	return runtime_function(functions->runtime, function);
}

// No other function of the same heap has this number, even one that reuses all its addresses.
static uint64_t identity_of(struct v8_heap *heap, uint64_t shared)
{
	return key_pair(v8_script_id(heap, v8_script_of_shared(heap, shared)),
			literal_id(heap, shared));
}

static uint64_t shared_of_hint(struct v8_heap *heap, uint64_t word)
{
	uint64_t vector = v8_cast(heap, word, V8_FEEDBACK_VECTOR);
	if (vector)
		return v8_field(heap, vector, FEEDBACK_VECTOR_SHARED, V8_SHARED);
	return v8_shared_of_closure(heap, word) ?: v8_cast(heap, word, V8_SHARED);
}

static uint64_t owner_among(struct v8_heap *heap, uint64_t bytecode, const struct v8_hints *hints)
{
	array_for_each(word, hints->words) {
		uint64_t shared = shared_of_hint(heap, *word);
		if (v8_bytecode_of_shared(heap, shared) == bytecode)
			return shared;
	}
	return 0;
}

static bool load(struct v8_functions *functions, uint64_t bytecode, uint64_t shared,
		 struct v8_bytecode *ret)
{
	struct v8_heap *heap = functions->heap;
	const struct v8_release *release = &heap->layout->release;
	*ret = (struct v8_bytecode){ .shared = shared, .identity = identity_of(heap, shared) };
	ret->function = v8_function_of_shared(functions, shared);
	if (!ret->function || identity_of(heap, shared) != ret->identity)
		return false;
	AUTO_BUFFER struct buffer bytes = { 0 };
	uint64_t table = v8_word(heap, bytecode, release->bytecode_positions);
	v8_decode_positions(release, v8_read_byte_array(heap, table, &bytes), &ret->lines);
	const struct v8_script *script = script_of(functions, shared);
	vector_for_each(position, &ret->lines.all)
		position->source = v8_script_line(script, position->source);
	functions->size += sizeof(*ret) + ret->lines.all.capacity * sizeof(struct v8_position);
	return true;
}

static bool is_in_place(struct v8_heap *heap, const struct v8_bytecode *known, uint64_t bytecode)
{
	uint64_t shared = v8_cast(heap, known->shared, V8_SHARED);
	return v8_bytecode_of_shared(heap, shared) == bytecode &&
	       identity_of(heap, shared) == known->identity;
}

const struct v8_bytecode *v8_functions_find(struct v8_functions *functions, uint64_t bytecode,
					    const struct v8_hints *hints)
{
	struct v8_heap *heap = functions->heap;
	uint64_t closure = hints->words[0];
	struct v8_bytecode *known = v8_bytecode_map_get(&functions->by_bytecode, bytecode), loaded;
	if (known && v8_lease_covers(&known->lease, heap->memory->event_ns, closure))
		return known;
	uint64_t checked_ns = heap->memory->refreshed_ns;
	if (!known || !is_in_place(heap, known, bytecode)) {
		uint64_t moved = v8_cast(heap, bytecode, V8_BYTECODE);
		uint64_t shared = moved ? owner_among(heap, moved, hints) : 0;
		// Memory that is gone has no successor, as when the process has ended.
		if (!v8_word(heap, bytecode, 0))
			return known && known->lease.closure == closure ? known : NULL;
		if (!moved || known)
			functions->freed_ns = now_ns();
		if (!shared || !load(functions, moved, shared, &loaded))
			return NULL;
		known = v8_bytecode_map_put(&functions->by_bytecode, bytecode);
		vector_free(&known->lines.all);
		*known = loaded;
	}
	v8_lease_renew(&known->lease, checked_ns, closure);
	return known;
}

bool v8_functions_are_being_freed(struct v8_functions *functions, uint64_t until_ns)
{
	if (v8_scripts_lost_one(&functions->scripts, functions->heap, until_ns))
		functions->freed_ns = now_ns();
	return functions->freed_ns &&
	       functions->freed_ns + REUSE_PERIOD_NS > functions->heap->memory->event_ns;
}

void v8_functions_clear(struct v8_functions *functions)
{
	map_for_each(slot, &functions->by_bytecode)
		vector_free(&map_value(&functions->by_bytecode, slot).lines.all);
	v8_bytecode_map_free(&functions->by_bytecode);
	v8_scripts_clear(&functions->scripts);
	functions->size = 0;
}
