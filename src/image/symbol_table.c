#include "image/symbol_table.h"

#define VERSION_HIDDEN 0x8000

static size_t entry_size(const struct elf_file *file)
{
	return elf_file_is_64(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static uint64_t read_word(const struct elf_file *file, struct reader *r)
{
	return elf_file_is_64(file) ? reader_u64(r) : reader_u32(r);
}

struct symbol_table symbol_table_of(const struct elf_file *file, const struct elf_section *section)
{
	const struct elf_section *strings =
		section ? elf_file_section_at(file, section->header.sh_link) : NULL;
	if (!strings || strings->header.sh_type != SHT_STRTAB)
		return (struct symbol_table){ 0 };
	const struct elf_section *versions =
		section->header.sh_type == SHT_DYNSYM ?
			elf_file_section_of_type(file, SHT_GNU_versym) :
			NULL;
	return (struct symbol_table){
		.file = file,
		.count = section->bytes.size / entry_size(file),
		.entries = section->bytes,
		.strings = strings->bytes,
		.versions = versions ? versions->bytes : (struct span){ 0 },
	};
}

// What a tag of the dynamic segment points to, up to the end of the segment that it is in.
static struct span dynamic_bytes(const struct elf_file *file, uint64_t wanted)
{
	const GElf_Phdr *dynamic = elf_file_segment(file, PT_DYNAMIC);
	if (!dynamic)
		return (struct span){ 0 };
	struct reader r = reader_at(file->bytes, dynamic->p_offset);
	r = reader_slice(&r, dynamic->p_filesz);
	for (uint64_t tag; (tag = read_word(file, &r)) != DT_NULL;) {
		uint64_t address = read_word(file, &r);
		if (tag != wanted)
			continue;
		// glibc's loader relocates these pointers in place; musl's does not.
		struct span bytes = elf_file_bytes_from(file, address - file->load_bias);
		return bytes.size ? bytes : elf_file_bytes_from(file, address);
	}
	return (struct span){ 0 };
}

// Only the hash tables know how many dynamic symbols there are.
static size_t dynamic_count(const struct elf_file *file)
{
	struct reader r = reader_at(dynamic_bytes(file, DT_HASH), sizeof(uint32_t));
	if (!r.overrun)
		return reader_u32(&r);

	r = reader_at(dynamic_bytes(file, DT_GNU_HASH), 0);
	uint32_t buckets = reader_u32(&r), first = reader_u32(&r);
	uint64_t filter_words = reader_u32(&r);
	reader_skip(&r, sizeof(uint32_t) + filter_words * (elf_file_is_64(file) ? 8 : 4));
	size_t last = 0;
	for (uint32_t i = 0; i < buckets && !r.overrun; i++) {
		uint32_t chain = reader_u32(&r);
		last = MAX(last, chain);
	}
	if (last < first)
		return first;
	reader_skip(&r, (last - first) * sizeof(uint32_t));
	while (!(reader_u32(&r) & 1) && !r.overrun) // the low bit ends a chain
		last++;
	return r.overrun ? 0 : last + 1;
}

struct symbol_table symbol_table_dynamic(const struct elf_file *file)
{
	const struct elf_section *section = elf_file_section_of_type(file, SHT_DYNSYM);
	if (section || !file)
		return symbol_table_of(file, section);
	struct span entries = dynamic_bytes(file, DT_SYMTAB);
	size_t count = dynamic_count(file);
	return (struct symbol_table){
		.file = file,
		.count = MIN(count, entries.size / entry_size(file)),
		.entries = entries,
		.strings = dynamic_bytes(file, DT_STRTAB),
		.versions = dynamic_bytes(file, DT_VERSYM),
	};
}

GElf_Sym symbol_table_entry(const struct symbol_table *table, size_t index)
{
	GElf_Sym wide = { 0 };
	if (index >= table->count)
		return wide;
	struct reader r = reader_at(table->entries, index * entry_size(table->file));
	if (elf_file_is_64(table->file)) {
		reader_copy(&r, &wide, sizeof(wide));
		return wide;
	}
	Elf32_Sym narrow;
	reader_copy(&r, &narrow, sizeof(narrow));
	return (GElf_Sym){
		.st_name = narrow.st_name,
		.st_info = narrow.st_info,
		.st_shndx = narrow.st_shndx,
		.st_value = narrow.st_value,
		.st_size = narrow.st_size,
	};
}

void symbol_table_each(const struct symbol_table *table, const char *prefix,
		       image_symbol_visitor *visit, void *context)
{
	size_t length = strlen(prefix);
	for (size_t i = 0; i < table->count; i++) {
		GElf_Sym entry = symbol_table_entry(table, i);
		struct reader name = reader_at(table->strings, entry.st_name);
		if (entry.st_shndx != SHN_UNDEF && name.left > length &&
		    memcmp(name.pos, prefix, length) == 0)
			visit(context, reader_string(&name),
			      (struct image_range){ entry.st_value, entry.st_size });
	}
}

static bool defines(const struct symbol_table *table, size_t index, const char *name, GElf_Sym *ret)
{
	*ret = symbol_table_entry(table, index);
	return ret->st_shndx != SHN_UNDEF &&
	       string_equal(elf_string(table->strings, ret->st_name), name);
}

// A file with only the older kind of hash table is rare, and is searched from end to end.
bool symbol_table_find_export(const struct elf_file *file, const char *name, GElf_Sym *ret)
{
	struct symbol_table table = symbol_table_dynamic(file);
	struct reader r = reader_at(dynamic_bytes(file, DT_GNU_HASH), 0);
	uint32_t buckets = reader_u32(&r), first = reader_u32(&r);
	uint64_t filter_words = reader_u32(&r);
	if (!buckets) {
		for (size_t index = 0; index < table.count; index++) {
			if (defines(&table, index, name, ret))
				return true;
		}
		return false;
	}
	reader_skip(&r, sizeof(uint32_t) + filter_words * (elf_file_is_64(file) ? 8 : 4));
	struct reader starts = reader_slice(&r, (uint64_t)buckets * sizeof(uint32_t));
	reader_skip(&starts, elf_gnu_hash(name) % buckets * sizeof(uint32_t));
	size_t index = reader_u32(&starts);
	if (index < first)
		return false;
	reader_skip(&r, (index - first) * sizeof(uint32_t));
	for (bool is_last = false; !is_last && !r.overrun; index++) {
		is_last = reader_u32(&r) & 1;
		if (defines(&table, index, name, ret))
			return true;
	}
	return false;
}

bool symbol_table_is_obsolete(const struct symbol_table *table, size_t index)
{
	struct reader r = reader_at(table->versions, index * sizeof(uint16_t));
	if (reader_u16(&r) & VERSION_HIDDEN)
		return true;
	// .symtab spells it out: name@VERSION is old, and name@@VERSION is current.
	GElf_Sym entry = symbol_table_entry(table, index);
	const char *at = strchr(elf_string(table->strings, entry.st_name), '@');
	return at && at[1] != '@';
}
