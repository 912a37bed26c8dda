#include "image/process_copy.h"

#define MAX_COPY_SIZE MIB(512)
#define MAX_SEGMENTS 64

static bool is_wanted(const Elf64_Phdr *segment)
{
	if (segment->p_type == PT_LOAD)
		return !(segment->p_flags & PF_W) || segment->p_flags & PF_X;
	return segment->p_type == PT_DYNAMIC;
}

struct elf_file *process_copy(image_memory_reader *read, void *context, uint64_t header_address)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	if (read(context, header_address, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS ||
	    header.e_phoff > MAX_COPY_SIZE)
		return NULL;
	size_t table_size = header.e_phnum * sizeof(segments[0]);
	if (read(context, header_address + header.e_phoff, segments, table_size) != table_size)
		return NULL;

	const Elf64_Phdr *first = NULL, *end = segments + header.e_phnum;
	size_t size = MAX(sizeof(header), header.e_phoff + table_size);
	for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
		if (segment->p_type == PT_LOAD && !first)
			first = segment;
		if (!is_wanted(segment))
			continue;
		if (segment->p_offset > MAX_COPY_SIZE || segment->p_filesz > MAX_COPY_SIZE)
			return NULL;
		size = MAX(size, segment->p_offset + segment->p_filesz);
	}
	AUTO_FREE uint8_t *bytes = first ? calloc(1, size) : NULL;
	if (!bytes)
		return NULL;

	uint64_t bias = header_address - (first->p_vaddr - first->p_offset);
	for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
		// The process may unmap the file, or end, midway. Zeroes must not pass for its
		// code.
		if (is_wanted(segment) &&
		    read(context, bias + segment->p_vaddr, bytes + segment->p_offset,
			 segment->p_filesz) != segment->p_filesz)
			return NULL;
	}
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + header.e_phoff, segments, table_size);

	struct elf_file *file = elf_file_adopt(TAKE(bytes), size);
	if (file)
		file->load_bias = bias;
	return file;
}
