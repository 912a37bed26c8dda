#include "runtime/v8/builtins.h"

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

static bool matches(struct code builtins, uint64_t address, const uint8_t *bytes)
{
	struct reader r = reader_at(builtins.bytes, address - builtins.address);
	struct span span = reader_span(&r, COMPARED_SIZE);
	return span.data && memcmp(span.data, bytes, COMPARED_SIZE) == 0;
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
	uint64_t block = address & -COMPARED_SIZE, found = 0;
	if (!memory_read(memory, block, bytes, sizeof(bytes)))
		return 0;
	for (uint64_t at = builtins.address & -ALIGNMENT;
	     at < builtins.address + builtins.bytes.size; at += ALIGNMENT) {
		if (!matches(builtins, at, bytes))
			continue;
		if (found) // some builtins are alike
			return 0;
		found = at;
	}
	if (!found)
		return 0;
	copies->biases[copies->count++ % V8_BUILTIN_COPIES] = block - found;
	return found + address - block;
}
