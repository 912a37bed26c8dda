#include "image/elf_view.h"

#include <assert.h>

#define FIRST_PART 2 // after the null section and the section names

// A tiny ELF file. Each part starts as a byte of it, and is then pointed at its real contents.
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[FIRST_PART + ELF_VIEW_MAX_PARTS];
	char names[1 + ELF_VIEW_MAX_PARTS * sizeof(((struct elf_section *)0)->name)];
};

static void point_at(Elf_Data *data, struct span bytes)
{
	if (data) {
		data->d_buf = (void *)bytes.data;
		data->d_size = bytes.size;
	}
}

struct elf_view elf_view_create(const struct elf_file *file, const struct elf_view_part *parts,
				size_t count)
{
	assert(count <= ELF_VIEW_MAX_PARTS);
	struct headers *headers = xcalloc(1, sizeof(*headers));
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = file->header.e_machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct headers, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = FIRST_PART + count,
		.e_shstrndx = 1,
	};
	headers->sections[1] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct headers, names),
		.sh_size = sizeof(headers->names),
	};
	char *name = headers->names + 1;
	for (size_t i = 0; i < count; i++) {
		if (!parts[i].bytes.size)
			continue;
		headers->sections[FIRST_PART + i] = (Elf64_Shdr){
			.sh_name = name - headers->names,
			.sh_type = SHT_PROGBITS,
			.sh_addr = parts[i].address,
			.sh_size = 1,
		};
		name = stpcpy(name, parts[i].name) + 1;
	}

	Elf *elf = elf_memory((char *)headers, sizeof(*headers));
	for (size_t i = 0; i < count; i++) {
		Elf_Scn *section = elf_getscn(elf, FIRST_PART + i);
		// Which of the two libdw asks for depends on the section and on its version.
		Elf_Data *cooked = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
		point_at(cooked, parts[i].bytes);
		point_at(raw, parts[i].bytes);
	}
	return (struct elf_view){ elf, headers };
}

void elf_view_free(struct elf_view *view)
{
	elf_end(view->elf);
	free(view->headers);
	*view = (struct elf_view){ 0 };
}
