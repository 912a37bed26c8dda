#include "runtime/python/qualify.h"

#define MAX_OBJECTS 20000 // that are visited for one module
#define MAX_DEPTH 8
#define MAX_ITEMS 4096 // of a dict or a tuple
#define MAX_SOURCES 200000
#define WORD sizeof(uint64_t)

// Offsets and flags that are the same in 3.8, 3.9 and 3.10.
enum {
	OBJECT_TYPE = 8,
	OBJECT_FIRST_MEMBER = 16, // a length, or what a cell or a descriptor wraps
	TUPLE_ITEMS = 24,
	DICT_KEYS = 32,
	DICT_VALUES = 40, // if its keys are shared
	KEYS_SLOTS = 8,
	KEYS_ENTRY_COUNT = 32,
	KEYS_INDEXES = 40, // one for each slot; the entries follow: a hash, a key and a value each
	TYPE_NAME = 24,
	TYPE_FLAGS = 168,
	TYPE_DICT = 264,
	TYPE_DICT_OFFSET = 288,
	CODE_FLAGS = 36,
	CODE_CONSTANTS = 56,
	CODE_IS_FUNCTION = 0x1,
	CODE_IS_NESTED = 0x10,
};
#define TYPE_IS_METACLASS (1U << 31)

enum object_kind {
	KIND_OTHER = 1,
	KIND_FUNCTION,
	KIND_CODE,
	KIND_CLASS,
	KIND_WRAPPER,
	KIND_PROPERTY,
	KIND_MODULE,
};

struct module_index {
	struct python_qualifier *qualifier;
	struct target_memory *memory;
	const struct python_function_layout *function;
	uint64_t globals;
	bool wants_nested;
	struct id_map visited;
};

void python_qualifier_clear(struct python_qualifier *qualifier)
{
	name_source_map_free(&qualifier->sources);
	indexed_module_map_free(&qualifier->modules);
	id_map_free(&qualifier->kinds);
	buffer_free(&qualifier->text);
}

static enum object_kind classify(struct target_memory *memory, uint64_t type)
{
	static const struct {
		const char *name;
		enum object_kind kind;
	} kinds[] = {
		{ "function", KIND_FUNCTION },	  { "code", KIND_CODE },
		{ "staticmethod", KIND_WRAPPER }, { "classmethod", KIND_WRAPPER },
		{ "cell", KIND_WRAPPER },	  { "property", KIND_PROPERTY },
		{ "module", KIND_MODULE },
	};
	if (memory_u32(memory, type + TYPE_FLAGS) & TYPE_IS_METACLASS)
		return KIND_CLASS;
	char name[16] = { 0 };
	memory_read(memory, memory_u64(memory, type + TYPE_NAME), name, sizeof(name) - 1);
	array_for_each(row, kinds) {
		if (string_equal(name, row->name))
			return row->kind;
	}
	return KIND_OTHER;
}

static uint64_t member(const struct module_index *index, uint64_t object, uint64_t offset)
{
	return memory_u64(index->memory, object + offset);
}

static enum object_kind kind_of(const struct module_index *index, uint64_t object)
{
	uint64_t type = member(index, object, OBJECT_TYPE);
	uint32_t *kind = id_map_put(&index->qualifier->kinds, type);
	return *kind = *kind ?: classify(index->memory, type);
}

// Pointers in the target, at equal distances.
struct pointer_array {
	uint64_t address, count, stride;
};

static struct pointer_array items_of_tuple(const struct module_index *index, uint64_t tuple)
{
	return (struct pointer_array){ tuple + TUPLE_ITEMS,
				       MIN(member(index, tuple, OBJECT_FIRST_MEMBER), MAX_ITEMS),
				       WORD };
}

static struct pointer_array values_of_dict(const struct module_index *index, uint64_t dict)
{
	uint64_t keys = member(index, dict, DICT_KEYS), values = member(index, dict, DICT_VALUES);
	uint64_t count = MIN(member(index, keys, KEYS_ENTRY_COUNT), MAX_ITEMS);
	uint64_t slots = member(index, keys, KEYS_SLOTS);
	uint64_t index_size = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
	if (values)
		return (struct pointer_array){ values, count, WORD };
	return (struct pointer_array){ keys + KEYS_INDEXES + slots * index_size + 2 * WORD, count,
				       3 * WORD };
}

static bool is_new(struct module_index *index, uint64_t object, unsigned depth)
{
	return object && depth < MAX_DEPTH && map_count(&index->visited) < MAX_OBJECTS &&
	       !(*id_map_put(&index->visited, object))++;
}

static void index_constants(struct module_index *index, uint64_t code, unsigned depth)
{
	struct pointer_array items = items_of_tuple(index, member(index, code, CODE_CONSTANTS));
	for (uint64_t i = 0; i < items.count; i++) {
		uint64_t at = items.address + i * WORD, inner = member(index, at, 0);
		if (!is_new(index, inner, depth) || kind_of(index, inner) != KIND_CODE)
			continue;
		*name_source_map_put(&index->qualifier->sources, inner) =
			(struct name_source){ at, items.address, items.count };
		index_constants(index, inner, depth + 1);
	}
}

static void visit(struct module_index *index, uint64_t object, unsigned depth);

static void visit_all(struct module_index *index, struct pointer_array array, unsigned depth)
{
	for (uint64_t i = 0; i < array.count && depth < MAX_DEPTH; i++)
		visit(index, member(index, array.address, i * array.stride), depth);
}

// A decorator's function is of another module, and has the decorated one in its closure.
static void visit_function(struct module_index *index, uint64_t function, unsigned depth)
{
	const struct python_function_layout *layout = index->function;
	uint64_t code = member(index, function, layout->code);
	if (member(index, function, layout->globals) == index->globals) {
		if (!(memory_u32(index->memory, code + CODE_FLAGS) & CODE_IS_NESTED))
			*name_source_map_put(&index->qualifier->sources, code) =
				(struct name_source){ function + layout->code,
						      function + layout->qualified_name, 1 };
		if (index->wants_nested)
			index_constants(index, code, 0);
	}
	uint64_t closure = member(index, function, layout->closure);
	if (closure)
		visit_all(index, items_of_tuple(index, closure), depth);
}

// Only objects that can stand for a function are entered: decorators such as lru_cache keep it as
// an attribute.
static void visit(struct module_index *index, uint64_t object, unsigned depth)
{
	if (!is_new(index, object, depth++))
		return;
	enum object_kind kind = kind_of(index, object);
	if (kind == KIND_FUNCTION) {
		visit_function(index, object, depth);
	} else if (kind == KIND_CLASS) {
		visit_all(index, values_of_dict(index, member(index, object, TYPE_DICT)), depth);
	} else if (kind == KIND_WRAPPER || kind == KIND_PROPERTY) {
		struct pointer_array wrapped = { object + OBJECT_FIRST_MEMBER,
						 kind == KIND_PROPERTY ? 3 : 1, WORD };
		visit_all(index, wrapped, depth);
	} else if (kind == KIND_OTHER) {
		int64_t offset = (int64_t)member(index, member(index, object, OBJECT_TYPE),
						 TYPE_DICT_OFFSET);
		uint64_t dict = offset > 0 ? member(index, object, offset) : 0;
		if (dict)
			visit_all(index, values_of_dict(index, dict), MAX_DEPTH - 1);
	}
}

// A module gains globals while it is imported, and is then indexed again.
static void index_module(struct module_index *index)
{
	struct python_qualifier *qualifier = index->qualifier;
	if (map_count(&qualifier->sources) + map_count(&qualifier->modules) > MAX_SOURCES)
		python_qualifier_clear(qualifier);
	struct indexed_module *module = indexed_module_map_put(&qualifier->modules, index->globals);
	uint64_t count = member(index, index->globals, OBJECT_FIRST_MEMBER);
	if (module->globals_count == count && module->has_nested >= index->wants_nested)
		return;
	*module = (struct indexed_module){ count, index->wants_nested };
	visit_all(index, values_of_dict(index, index->globals), 0);
	id_map_free(&index->visited);
}

// The source may be stale, functools.wraps() renames functions, and constants hold any text.
static bool read_name(struct python_qualifier *qualifier, struct runtime_stack *stack,
		      const struct python_layout *layout, uint64_t code, const char *name)
{
	const struct name_source *source = name_source_map_get(&qualifier->sources, code);
	if (!source || memory_u64(stack->memory, source->code_at) != code)
		return false;
	for (uint32_t i = 0; i < source->name_count; i++) {
		uint64_t string = memory_u64(stack->memory, source->names_at + i * WORD);
		if (!python_read_string(stack, layout, string, &qualifier->text))
			continue;
		const char *text = buffer_text(&qualifier->text), *dot = strrchr(text, '.');
		bool is_local = strstr(text, ".<locals>.") && !strchr(text, ' ');
		if (string_equal(dot ? dot + 1 : text, name) &&
		    (source->name_count == 1 || is_local))
			return true;
	}
	return false;
}

void python_qualify(struct python_qualifier *qualifier, struct runtime_stack *stack,
		    const struct python_build *build, const struct python_item *frame,
		    struct buffer *name)
{
	const struct python_layout *layout = &build->request.layout;
	uint32_t flags = memory_u32(stack->memory, frame->address + CODE_FLAGS);
	if (!(flags & (CODE_IS_FUNCTION | CODE_IS_NESTED)))
		return;
	if (!read_name(qualifier, stack, layout, frame->address, buffer_text(name))) {
		index_module(&(struct module_index){ qualifier, stack->memory, &build->function,
						     frame->globals, flags & CODE_IS_NESTED });
		if (!read_name(qualifier, stack, layout, frame->address, buffer_text(name)))
			return;
	}
	name->size = 0;
	buffer_puts(name, buffer_text(&qualifier->text));
}
