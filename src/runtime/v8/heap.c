#include "runtime/v8/heap.h"

// Offsets that all releases share.
#define MAP_INSTANCE_TYPE 12
#define ARRAY_LENGTH 8
#define ARRAY_DATA 16
#define STRING_LENGTH 12
#define STRING_DATA 16 // the characters, or the string that has the first of them
#define STRING_MORE 24 // a second string, an offset, or the address of external characters

#define WEAK_TAG 2
// Maps of the lower types are made with the heap, in its read-only space.
#define FIRST_MOVABLE_TYPE 1024
#define MAX_MAPS 4096
#define MAX_TABLE_SIZE MIB(8)
#define MAX_TEXT_LENGTH 1024
#define MAX_STRING_PARTS 256
#define CHARACTERS_PER_READ 65536

// Bits of a string's instance type.
#define STRING_FORM 0x07
#define STRING_IS_NARROW 0x08
#define STRING_IS_UNCACHED 0x10

enum string_form {
	STRING_SEQUENTIAL,
	STRING_CONS,
	STRING_EXTERNAL,
	STRING_SLICED,
	STRING_THIN = 5,
};

void v8_heap_deinit(struct v8_heap *heap)
{
	id_map_free(&heap->instance_types);
}

static uint32_t read_instance_type(struct v8_heap *heap, uint64_t map)
{
	uint32_t type = v8_is_pointer(map) ? v8_u32(heap, map, MAP_INSTANCE_TYPE) & 0xffff : ~0U;
	return MIN(type, V8_INSTANCE_TYPES - 1);
}

// The last instance type stands for what is no map.
static uint32_t instance_type(struct v8_heap *heap, uint64_t map)
{
	const uint32_t *known = id_map_get(&heap->instance_types, map);
	if (known)
		return *known - 1;
	if (!v8_is_pointer(map) ||
	    heap->layout->types[read_instance_type(heap, v8_word(heap, map, 0))] != V8_MAP)
		return V8_INSTANCE_TYPES - 1;
	uint32_t type = read_instance_type(heap, map);
	if (type < FIRST_MOVABLE_TYPE && heap->layout->types[type] != V8_OTHER &&
	    map_count(&heap->instance_types) < MAX_MAPS)
		*id_map_put(&heap->instance_types, map) = type + 1;
	return type;
}

enum v8_type v8_type_of_map(struct v8_heap *heap, uint64_t map)
{
	return heap->layout->types[instance_type(heap, map)];
}

uint64_t v8_cast(struct v8_heap *heap, uint64_t word, enum v8_type type)
{
	// An object that survives two collections of the young generation moves twice.
	for (int moves = 0; moves <= 2 && v8_is_pointer(word); moves++) {
		uint64_t map = v8_word(heap, word, 0);
		if (map & V8_HEAP_TAG)
			return v8_type_of_map(heap, map) == type ? word : 0;
		word = map + V8_HEAP_TAG;
	}
	return 0;
}

uint32_t v8_array_length(struct v8_heap *heap, uint64_t array)
{
	return v8_smi(v8_word(heap, array, ARRAY_LENGTH));
}

uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint32_t index)
{
	array = v8_cast(heap, array, V8_ARRAY);
	if (index >= v8_array_length(heap, array))
		return 0;
	return v8_word(heap, array, ARRAY_DATA + (size_t)index * 8) & ~(uint64_t)WEAK_TAG;
}

struct span v8_read(struct v8_heap *heap, uint64_t address, size_t size, struct buffer *out)
{
	out->size = 0;
	if (size && size <= MAX_TABLE_SIZE &&
	    memory_read(heap->memory, address, buffer_reserve(out, size), size))
		out->size = size;
	return (struct span){ (const uint8_t *)out->data, out->size };
}

struct span v8_read_byte_array(struct v8_heap *heap, uint64_t array, struct buffer *out)
{
	array = v8_cast(heap, array, V8_BYTE_ARRAY);
	return v8_read(heap, array - V8_HEAP_TAG + ARRAY_DATA, v8_array_length(heap, array), out);
}

struct span v8_read_bytecode(struct v8_heap *heap, uint64_t bytecode, struct buffer *out)
{
	bytecode = v8_cast(heap, bytecode, V8_BYTECODE);
	return v8_read(heap, bytecode - V8_HEAP_TAG + heap->layout->release.bytecode_data,
		       v8_array_length(heap, bytecode), out);
}

struct string_visit {
	struct v8_heap *heap;
	void (*visit)(void *context, struct v8_characters characters);
	void *context;
	struct buffer bytes;
	size_t parts;
};

static bool visit_flat(struct string_visit *visit, uint64_t address, bool is_wide, uint32_t from,
		       uint32_t to)
{
	for (uint32_t count; from < to; from += count) {
		count = MIN(to - from, CHARACTERS_PER_READ);
		struct span bytes = v8_read(visit->heap, address + ((uint64_t)from << is_wide),
					    count << is_wide, &visit->bytes);
		if (!bytes.size)
			return false;
		visit->visit(visit->context, (struct v8_characters){ bytes, is_wide });
	}
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the count of parts bounds it
static bool visit_range(struct string_visit *visit, uint64_t string, uint32_t from, uint32_t to)
{
	struct v8_heap *heap = visit->heap;
	if (from >= to)
		return true;
	string = v8_cast(heap, string, V8_STRING);
	if (to > v8_u32(heap, string, STRING_LENGTH) || ++visit->parts > MAX_STRING_PARTS)
		return false;
	uint32_t type = instance_type(heap, v8_word(heap, string, 0)), split;
	bool is_wide = !(type & STRING_IS_NARROW);
	if ((type & STRING_FORM) == STRING_SEQUENTIAL)
		return visit_flat(visit, string - V8_HEAP_TAG + STRING_DATA, is_wide, from, to);
	uint64_t first = v8_word(heap, string, STRING_DATA);
	uint64_t more = v8_word(heap, string, STRING_MORE);
	switch (type & STRING_FORM) {
	case STRING_EXTERNAL:
		return !(type & STRING_IS_UNCACHED) && visit_flat(visit, more, is_wide, from, to);
	case STRING_THIN:
		return visit_range(visit, first, from, to);
	case STRING_SLICED:
		return visit_range(visit, first, from + v8_smi(more), to + v8_smi(more));
	case STRING_CONS:
		split = v8_u32(heap, v8_cast(heap, first, V8_STRING), STRING_LENGTH);
		return visit_range(visit, first, from, MIN(to, split)) &&
		       visit_range(visit, more, MAX(from, split) - split, MAX(to, split) - split);
	default:
		return false;
	}
}

bool v8_visit_string(struct v8_heap *heap, uint64_t string, uint32_t most,
		     void (*visit)(void *context, struct v8_characters characters), void *context)
{
	struct string_visit state = { heap, visit, context };
	string = v8_cast(heap, string, V8_STRING);
	uint32_t length = v8_u32(heap, string, STRING_LENGTH);
	bool is_read = string && visit_range(&state, string, 0, MIN(length, most));
	buffer_free(&state.bytes);
	return is_read;
}

static void put_text(void *out, struct v8_characters characters)
{
	for (size_t i = 0, count = v8_character_count(characters); i < count; i++) {
		uint32_t point = v8_character(characters, i);
		uint32_t next = i + 1 < count ? v8_character(characters, i + 1) : 0;
		if (point >> 10 == 0x36 && next >> 10 == 0x37) { // a pair of surrogates
			point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
			i++;
		}
		buffer_put_utf8(out, point);
	}
}

bool v8_read_text(struct v8_heap *heap, uint64_t string, struct buffer *out)
{
	out->size = 0;
	return v8_visit_string(heap, string, MAX_TEXT_LENGTH, put_text, out);
}
