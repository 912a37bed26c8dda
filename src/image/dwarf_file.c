#include "image/dwarf_file.h"

#include "base/resource_limits.h"
#include "image/unpack.h"

static const struct {
	const char *name;
	bool holds_strings;
} sections[] = {
	{ ".debug_info" },	     { ".debug_abbrev" },      { ".debug_aranges" },
	{ ".debug_addr" },	     { ".debug_line" },	       { ".debug_ranges" },
	{ ".debug_rnglists" },	     { ".debug_str_offsets" }, { ".debug_str", true },
	{ ".debug_line_str", true },
};

// libdw trusts a section's last string to be terminated.
static struct span whole_strings(struct span bytes)
{
	while (bytes.size && bytes.data[bytes.size - 1])
		bytes.size--;
	return bytes;
}

bool dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf)
{
	*file = (struct dwarf_file){ 0 };
	struct elf_view_part parts[ARRAY_LEN(sections)];
	for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
		struct unpacked section = unpack_section(elf, sections[i].name);
		file->unpacked[i] = section.memory;
		parts[i] = (struct elf_view_part){
			sections[i].name,
			sections[i].holds_strings ? whole_strings(section.bytes) : section.bytes,
		};
	}
	// A supplement may hold only strings, and libdw refuses a file with no units.
	static const uint8_t no_units[1];
	if (!parts[0].bytes.size)
		parts[0].bytes = (struct span){ no_units, sizeof(no_units) };

	file->view = elf_view_create(elf, parts, ARRAY_LEN(parts));
	limit_catch_aborts();
	file->dwarf = file->view.elf ? dwarf_begin_elf(file->view.elf, DWARF_C_READ, NULL) : NULL;
	if (file->dwarf)
		dwarf_new_oom_handler(file->dwarf, exit_out_of_memory);
	return file->dwarf;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_view_free(&file->view);
	array_for_each(memory, file->unpacked)
		free(*memory);
}
