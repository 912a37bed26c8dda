#include "runtime/v8/builtins.h"

#include "base/map.h"

#define LEAST_SIZE KIB(512)
#define ALIGNMENT 32
#define COMPARED_SIZE 512

// They are the only large stretch of code that has no call frame information.
struct code v8_find_builtins(struct image *image)
{
	struct code text = image_section(image, ".text");
	for (size_t offset = 0; offset < text.bytes.size; offset += LEAST_SIZE) {
		struct image_range gap;
		if (image_cfi_range(image, text.address + offset, &gap) || gap.size < LEAST_SIZE)
			continue;
		struct span bytes = image_bytes_from(image, gap.start);
		return (struct code){ { bytes.data, MIN(bytes.size, gap.size) }, gap.start };
	}
	return (struct code){ 0 };
}

// The address of the only block of the builtins that has these bytes, or 0.
static uint64_t find_original(struct code builtins, const uint8_t *bytes)
{
	uint64_t found = 0;
	for (size_t at = -builtins.address % ALIGNMENT; at + COMPARED_SIZE <= builtins.bytes.size;
	     at += ALIGNMENT) {
		if (memcmp(builtins.bytes.data + at, bytes, COMPARED_SIZE) != 0)
			continue;
		if (found) // some builtins are alike
			return 0;
		found = builtins.address + at;
	}
	return found;
}

uint64_t v8_builtin_in_copy(const struct v8_builtin_copies *copies, struct code builtins,
			    uint64_t address)
{
	for (size_t i = 0; i < MIN(copies->count, V8_BUILTIN_COPIES); i++) {
		if (address - copies->biases[i] - builtins.address < builtins.bytes.size)
			return address - copies->biases[i];
	}
	return 0;
}

uint64_t v8_builtin_in_new_copy(struct v8_builtin_copies *copies, struct code builtins,
				struct target_memory *memory, uint64_t address)
{
	uint8_t bytes[COMPARED_SIZE];
	uint64_t block = address & -COMPARED_SIZE;
	uint64_t *miss = &copies->misses[hash_u64(block) % V8_BUILTIN_MISSES];
	if (*miss == block || !memory_read(memory, block, bytes, sizeof(bytes)))
		return 0;
	uint64_t original = find_original(builtins, bytes);
	if (!original) {
		*miss = block;
		return 0;
	}
	copies->biases[copies->count++ % V8_BUILTIN_COPIES] = block - original;
	return original + address - block;
}
