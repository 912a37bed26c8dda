#include "image/elf_file.h"

#include <errno.h>
#include <pthread.h>

#define MAX_COPY_SIZE MIB(512)
#define MAX_COPIED_SEGMENTS 64

static struct span slice(struct span bytes, uint64_t offset, uint64_t size)
{
	struct reader r = reader_at(bytes, offset);
	return reader_span(&r, size);
}

static void read_segments(struct elf_file *file, Elf *elf)
{
	size_t count;
	if (elf_getphdrnum(elf, &count) < 0)
		return;
	GElf_Phdr header;
	for (size_t i = 0; i < count && gelf_getphdr(elf, i, &header); i++)
		vector_push(&file->segments, header);
}

static void read_sections(struct elf_file *file, Elf *elf)
{
	size_t count, names_index;
	if (elf_getshdrnum(elf, &count) < 0 || elf_getshdrstrndx(elf, &names_index) < 0)
		return;
	vector_reserve(&file->sections, count);
	for (size_t i = 0; i < count; i++) {
		struct elf_section section = { 0 };
		if (!gelf_getshdr(elf_getscn(elf, i), &section.header))
			break;
		if (section.header.sh_type != SHT_NOBITS)
			section.bytes = slice(file->bytes, section.header.sh_offset,
					      section.header.sh_size);
		vector_push(&file->sections, section);
	}
	const struct elf_section *names = elf_file_section_at(file, names_index);
	if (!names)
		return;
	vector_for_each(section, &file->sections) {
		const char *name = elf_string(names->bytes, section->header.sh_name);
		size_t length = strnlen(name, sizeof(section->name));
		if (length < sizeof(section->name))
			memcpy(section->name, name, length);
	}
}

struct span elf_build_id_among(struct span notes, uint64_t alignment)
{
	uint64_t mask = alignment == 8 ? 7 : 3;
	struct reader r = reader_of(notes.data, notes.size);
	while (r.left && !r.overrun) {
		Elf64_Nhdr note;
		reader_copy(&r, &note, sizeof(note));
		struct span owner = reader_span(&r, note.n_namesz);
		reader_skip(&r, (r.left - notes.size) & mask);
		struct span id = reader_span(&r, note.n_descsz);
		if (note.n_type == NT_GNU_BUILD_ID && owner.size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(owner.data, ELF_NOTE_GNU, owner.size) == 0 && id.size <= BUILD_ID_MAX)
			return id;
		reader_skip(&r, (r.left - notes.size) & mask);
	}
	return (struct span){ 0 };
}

// Sections come first, since the segments of a separate debug file describe another file.
static struct span find_build_id(const struct elf_file *file)
{
	struct span id = { 0 };
	vector_for_each(section, &file->sections)
		if (!id.size && section->header.sh_type == SHT_NOTE)
			id = elf_build_id_among(section->bytes, section->header.sh_addralign);
	vector_for_each(segment, &file->segments)
		if (!id.size && segment->p_type == PT_NOTE)
			id = elf_build_id_among(
				slice(file->bytes, segment->p_offset, segment->p_filesz),
				segment->p_align);
	return id;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static bool read_headers(struct elf_file *file)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_libelf);

	if (file->bytes.size < sizeof(Elf64_Ehdr) || memcmp(file->bytes.data, ELFMAG, SELFMAG) != 0)
		return false;
	Elf *elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	bool valid =
		gelf_getehdr(elf, &file->header) && file->header.e_ident[EI_DATA] == ELFDATA2LSB;
	if (valid) {
		read_segments(file, elf);
		read_sections(file, elf);
	}
	elf_end(elf);
	return valid;
}

static struct elf_file *create(struct file_bytes *storage, int fd)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	file->storage = storage;
	file->bytes = file_bytes_span(storage);
	if (!read_headers(file)) {
		elf_file_destroy(file);
		errno = ENOEXEC;
		return NULL;
	}
	struct span id = find_build_id(file);
	if (id.size)
		memcpy(file->build_id.bytes, id.data, id.size);
	file->build_id.size = id.size;
	// Two programs can have the same headers, but not the same build id.
	if (!id.size || id.data + id.size - file->bytes.data > FILE_BYTES_HEAD)
		file_bytes_watch(storage, fd);
	return file;
}

struct elf_file *elf_file_open(int fd)
{
	struct file_bytes *storage = file_bytes_open(fd);
	return storage ? create(storage, fd) : NULL;
}

struct elf_file *elf_file_adopt(void *memory, size_t size)
{
	return create(file_bytes_adopt(memory, size), -1);
}

static bool is_copied(const Elf64_Phdr *segment)
{
	if (segment->p_type == PT_LOAD)
		return !(segment->p_flags & PF_W) || segment->p_flags & PF_X;
	return segment->p_type == PT_DYNAMIC;
}

struct elf_file *elf_file_from_process(image_memory_reader *read, void *context,
				       uint64_t header_address)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_COPIED_SEGMENTS];
	if (read(context, header_address, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_COPIED_SEGMENTS ||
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
		if (!is_copied(segment))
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
		if (is_copied(segment) &&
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

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	vector_free(&file->segments);
	vector_free(&file->sections);
	file_bytes_destroy(file->storage);
	free(file);
}

bool elf_file_is_mapped(const struct elf_file *file)
{
	return file && file_bytes_are_mapped(file->storage);
}

bool elf_file_changed(const struct elf_file *file)
{
	return file && file_bytes_changed(file->storage);
}

bool elf_file_sections_damaged(const struct elf_file *file)
{
	vector_for_each(section, &file->sections) {
		const GElf_Shdr *header = &section->header;
		if (header->sh_type != SHT_NULL && header->sh_type != SHT_NOBITS &&
		    section->bytes.size != header->sh_size)
			return true;
	}
	// A file may do without sections, and one with very many keeps their count elsewhere.
	if (!file->header.e_shoff || !file->header.e_shnum || file->header.e_shstrndx == SHN_XINDEX)
		return false;
	const struct elf_section *names = elf_file_section_at(file, file->header.e_shstrndx);
	return !names || names->header.sh_type != SHT_STRTAB;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	if (!file)
		return NULL;
	vector_for_each(section, &file->sections) {
		const char *stem = section->name + starts_with(section->name, ".zdebug_");
		if (section->bytes.size && stem[0] && string_equal(stem + 1, name + 1))
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	if (!file)
		return NULL;
	vector_for_each(section, &file->sections)
		if (section->header.sh_type == type && section->bytes.size)
			return section;
	return NULL;
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, size_t index)
{
	return file && index < file->sections.count ? &file->sections.items[index] : NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	if (!file)
		return NULL;
	vector_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_file_segment_holding(const struct elf_file *file, uint64_t address,
					  uint32_t flags)
{
	if (!file)
		return NULL;
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

struct span elf_file_bytes_from(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_holding(file, address, 0);
	if (!segment)
		return (struct span){ 0 };
	struct reader r = reader_at(file->bytes, segment->p_offset);
	r = reader_slice(&r, MIN(r.left, segment->p_filesz));
	reader_skip(&r, address - segment->p_vaddr);
	return reader_span(&r, r.left);
}
