// Objects in V8's heap, read from a process whose collector may have moved or freed them since.
//
// An object goes by its tagged pointer, and 0 stands for none. Every function accepts any word, and
// gives 0 or false unless it finds the type that it expects. So calls can be chained, and checked
// once at the end.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/memory.h"
#include "runtime/v8/layout.h"

#define V8_HEAP_TAG 1

// Start it zeroed but for the first two members.
struct v8_heap {
	const struct v8_layout *layout;
	struct target_memory *memory;
	struct id_map instance_types; // plus 1, by the address of a map that never moves
};

void v8_heap_deinit(struct v8_heap *heap);

static inline bool v8_is_pointer(uint64_t word)
{
	return word % 8 == V8_HEAP_TAG && word > UINT16_MAX && !(word >> 56);
}

// The value of a small integer.
static inline int32_t v8_smi(uint64_t word)
{
	return word >> 32;
}

static inline uint64_t v8_word(struct v8_heap *heap, uint64_t object, size_t offset)
{
	return object ? memory_u64(heap->memory, object - V8_HEAP_TAG + offset) : 0;
}

static inline uint32_t v8_u32(struct v8_heap *heap, uint64_t object, size_t offset)
{
	return object ? memory_u32(heap->memory, object - V8_HEAP_TAG + offset) : 0;
}

// The type of the objects whose first word is `map`.
enum v8_type v8_type_of_map(struct v8_heap *heap, uint64_t map);
// The object, or its new place if the collector has left a forwarding address.
uint64_t v8_cast(struct v8_heap *heap, uint64_t word, enum v8_type type);

static inline uint64_t v8_field(struct v8_heap *heap, uint64_t object, size_t offset,
				enum v8_type type)
{
	return v8_cast(heap, v8_word(heap, object, offset), type);
}

// For an array or bytecode. It does not check the type.
uint32_t v8_array_length(struct v8_heap *heap, uint64_t array);
// An element of an array. A weak reference comes back as a strong one.
uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint32_t index);

// These replace what `out` held. Their spans are empty on failure.
struct span v8_read(struct v8_heap *heap, uint64_t address, size_t size, struct buffer *out);
struct span v8_read_byte_array(struct v8_heap *heap, uint64_t array, struct buffer *out);
struct span v8_read_bytecode(struct v8_heap *heap, uint64_t bytecode, struct buffer *out);

// Part of a string, in Latin-1 or UTF-16.
struct v8_characters {
	struct span bytes;
	bool is_wide;
};

static inline size_t v8_character_count(struct v8_characters characters)
{
	return characters.bytes.size >> characters.is_wide;
}

static inline uint16_t v8_character(struct v8_characters characters, size_t index)
{
	const uint8_t *bytes = characters.bytes.data;
	return characters.is_wide ? bytes[2 * index] | bytes[2 * index + 1] << 8 : bytes[index];
}

// Visits the first `most` characters of a string, in parts and in order.
bool v8_visit_string(struct v8_heap *heap, uint64_t string, uint32_t most,
		     void (*visit)(void *context, struct v8_characters characters), void *context);
// Replaces `out` with the start of a string, in UTF-8.
bool v8_read_text(struct v8_heap *heap, uint64_t string, struct buffer *out);
