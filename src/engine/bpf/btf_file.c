#include "engine/bpf/btf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

// What follows a type of each kind: so many bytes once, and so many for each of its `vlen` items.
static const struct {
	uint8_t once, each;
} tails[] = {
	[BTF_KIND_INT] = { sizeof(uint32_t) },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { .each = sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { .each = sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { .each = sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { .each = sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { .each = sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag) },
	[BTF_KIND_ENUM64] = { .each = sizeof(struct btf_enum64) },
};

static bool find_sections(struct btf_file *file, struct span bytes)
{
	struct btf_header header;
	struct reader r = reader_at(bytes, 0);
	reader_copy(&r, &header, sizeof(header));
	r = reader_at(bytes, (uint64_t)header.hdr_len + header.type_off);
	file->types = reader_span(&r, header.type_len);
	r = reader_at(bytes, (uint64_t)header.hdr_len + header.str_off);
	file->strings = reader_span(&r, header.str_len);
	return header.magic == BTF_MAGIC && file->types.size &&
	       (uintptr_t)file->types.data % sizeof(uint32_t) == 0 && file->strings.size &&
	       !file->strings.data[file->strings.size - 1];
}

static bool find_types(struct btf_file *file)
{
	struct reader r = reader_at(file->types, 0);
	vector_reserve(&file->starts, r.left / sizeof(struct btf_type) + 1);
	vector_push(&file->starts, 0);
	while (r.left && !r.overrun) {
		struct btf_type type;
		reader_copy(&r, &type, sizeof(type));
		unsigned kind = btf_kind(&type);
		if (kind >= ARRAY_LEN(tails))
			return false;
		reader_skip(&r, tails[kind].once + (size_t)tails[kind].each * btf_vlen(&type));
		vector_push(&file->starts, file->types.size - r.left);
	}
	return !r.overrun;
}

bool btf_file_init(struct btf_file *file, const char *path)
{
	*file = (struct btf_file){ 0 };
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return false;
	struct span bytes = { mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0), st.st_size };
	if (bytes.data != MAP_FAILED) {
		file->mapped = bytes;
	} else {
		buffer_reserve(&file->copy, st.st_size);
		if ((errno = -file_read_fd(fd, &file->copy)))
			return false;
		bytes = (struct span){ (const uint8_t *)file->copy.data, file->copy.size };
	}
	errno = EINVAL;
	return find_sections(file, bytes) && find_types(file);
}

void btf_file_deinit(struct btf_file *file)
{
	if (file->mapped.data)
		munmap((void *)file->mapped.data, file->mapped.size);
	buffer_free(&file->copy);
	vector_free(&file->starts);
}

uint32_t btf_file_find_string(const struct btf_file *file, const char *text)
{
	AUTO_BUFFER struct buffer whole = { 0 };
	buffer_putc(&whole, '\0');
	buffer_put(&whole, text, strlen(text) + 1);
	const uint8_t *found =
		memmem(file->strings.data, file->strings.size, whole.data, whole.size);
	return found ? found + 1 - file->strings.data : UINT32_MAX;
}
