// The kernel's BTF, read where it lies. libbpf would first copy its megabytes, which is a tenth of
// sonde's start.
#pragma once

#include <bpf/btf.h>

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vector.h"

// Zeroed, it holds nothing.
struct btf_file {
	struct span mapped; // since Linux 6.16
	struct buffer copy; // before that
	struct span types, strings;
	VECTOR(uint32_t) starts; // of the types from id 1 on, and then the end of the last
};

// Sets errno if it cannot. It must be deinitialised even then.
bool btf_file_init(struct btf_file *file, const char *path);
void btf_file_deinit(struct btf_file *file);

// The offset of a string, which the kernel has only once; UINT32_MAX if it is absent.
uint32_t btf_file_find_string(const struct btf_file *file, const char *text);

// Ids are below this, and 0 is void.
static inline uint32_t btf_file_id_limit(const struct btf_file *file)
{
	return file->starts.count;
}

static inline const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id)
{
	return (const void *)(file->types.data + file->starts.items[id - 1]);
}

// With its members, or whatever else follows it.
static inline size_t btf_file_type_size(const struct btf_file *file, uint32_t id)
{
	return file->starts.items[id] - file->starts.items[id - 1];
}

static inline const char *btf_file_string(const struct btf_file *file, uint32_t offset)
{
	return offset < file->strings.size ? (const char *)file->strings.data + offset : "";
}
