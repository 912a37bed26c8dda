#include "image/frame_table.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "image/elf_view.h"
#include "image/range_index.h"
#include "image/unpack.h"

#define FORMAT_MASK 0x0f
#define BASE_MASK 0xf0

// An entry of the binary search table in .eh_frame_hdr. Both offsets are from that section's start.
struct hdr_entry {
	int32_t code, entry;
};

struct frame_table {
	const struct elf_file *file;
	bool is_eh;
	struct code entries;
	void *memory; // behind `entries`, if they were compressed

	struct code header; // .eh_frame_hdr; empty unless its rows are usable
	struct span rows;
	struct range_index index; // built if there is no search table
	bool indexed;
	bool damaged;

	struct elf_view view;
	Dwarf *dwarf;
	Dwarf_CFI *rules;
};

// Reads a DW_EH_PE value, where `r` is within `section`. An unknown encoding sets `overrun`.
static uint64_t read_encoded(const struct frame_table *table, struct code section, struct reader *r,
			     uint8_t encoding)
{
	uint64_t base = 0;
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
		base = section.address + ((uintptr_t)r->pos - (uintptr_t)section.bytes.data);
	else if (encoding & BASE_MASK)
		r->overrun = true;

	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return base + (elf_file_is_64(table->file) ? reader_u64(r) : reader_u32(r));
	case DW_EH_PE_uleb128:
		return base + reader_uleb(r);
	case DW_EH_PE_sleb128:
		return base + reader_sleb(r);
	case DW_EH_PE_udata2:
		return base + reader_u16(r);
	case DW_EH_PE_sdata2:
		return base + (int16_t)reader_u16(r);
	case DW_EH_PE_udata4:
		return base + reader_u32(r);
	case DW_EH_PE_sdata4:
		return base + (int32_t)reader_u32(r);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + reader_u64(r);
	default:
		r->overrun = true;
		return 0;
	}
}

// Returns what dwarf_next_cfi() does: 0 for an entry, 1 at the end, -1 for a broken one.
static int read_entry(const struct frame_table *table, Dwarf_Off offset, Dwarf_Off *ret_next,
		      Dwarf_CFI_Entry *ret)
{
	if (offset >= table->entries.bytes.size)
		return 1;
	Elf_Data data = { .d_buf = (void *)table->entries.bytes.data,
			  .d_size = table->entries.bytes.size };
	return dwarf_next_cfi(table->file->header.e_ident, &data, table->is_eh, offset, ret_next,
			      ret);
}

// How the FDEs that share the CIE at `offset` encode their addresses.
static uint8_t address_encoding(const struct frame_table *table, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	if (read_entry(table, offset, &offset, &entry) != 0 || !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	struct reader r = reader_of(entry.cie.augmentation_data, entry.cie.augmentation_data_size);
	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'R')
			return r.left && !r.overrun ? reader_u8(&r) : DW_EH_PE_omit;
		if (*letter == 'L')
			reader_u8(&r);
		if (*letter == 'P')
			read_encoded(table, table->entries, &r, reader_u8(&r) & FORMAT_MASK);
	}
	return DW_EH_PE_absptr;
}

// Empty for a CIE, a broken entry, or one whose code the linker discarded.
static struct image_range entry_range(const struct frame_table *table, const Dwarf_CFI_Entry *entry)
{
	if (dwarf_cfi_cie_p(entry) || entry->fde.end < entry->fde.start)
		return (struct image_range){ 0 };
	uint8_t encoding = address_encoding(table, entry->fde.CIE_pointer);
	struct reader r = reader_of(entry->fde.start, entry->fde.end - entry->fde.start);
	uint64_t start = read_encoded(table, table->entries, &r, encoding);
	uint64_t size = read_encoded(table, table->entries, &r, encoding & FORMAT_MASK);
	if (r.overrun || !start || start + size < start)
		return (struct image_range){ 0 };
	return (struct image_range){ start, size };
}

static void build_index(struct frame_table *table)
{
	for (Dwarf_Off offset = 0;;) {
		Dwarf_CFI_Entry entry;
		Dwarf_Off next = offset;
		int status = read_entry(table, offset, &next, &entry);
		if (status == 0) {
			struct image_range range = entry_range(table, &entry);
			range_index_add(&table->index, range.start, range.size, 0);
		}
		table->damaged |= status < 0;
		if (status > 0 || next <= offset)
			break;
		offset = next;
	}
	range_index_sort(&table->index);
	table->indexed = true;
}

static void find_eh_frame(struct frame_table *table)
{
	const struct elf_section *section = elf_file_section(table->file, ".eh_frame");
	if (section)
		table->entries = (struct code){ section->bytes, section->header.sh_addr };

	const GElf_Phdr *segment = elf_file_segment(table->file, PT_GNU_EH_FRAME);
	if (!segment)
		return;
	struct code header = { elf_file_bytes_from(table->file, segment->p_vaddr),
			       segment->p_vaddr };
	header.bytes.size = MIN(header.bytes.size, segment->p_filesz);
	struct reader r = reader_at(header.bytes, 0);
	uint8_t version = reader_u8(&r), address_format = reader_u8(&r);
	uint8_t count_format = reader_u8(&r), row_format = reader_u8(&r);
	uint64_t address = read_encoded(table, header, &r, address_format);
	table->damaged = version != 1;
	if (r.overrun || version != 1)
		return;
	if (!section)
		table->entries =
			(struct code){ elf_file_bytes_from(table->file, address), address };

	uint32_t count = read_encoded(table, header, &r, count_format);
	struct span rows = reader_span(&r, count * sizeof(struct hdr_entry));
	if (rows.size && row_format == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	    address == table->entries.address) {
		table->header = header;
		table->rows = rows;
	}
}

struct frame_table *frame_table_create(const struct elf_file *file, enum image_cfi which)
{
	struct frame_table *table = xcalloc(1, sizeof(*table));
	table->file = file;
	table->is_eh = which == IMAGE_EH_FRAME;
	if (table->is_eh) {
		find_eh_frame(table);
	} else {
		struct unpacked section = unpack_section(file, ".debug_frame");
		table->entries.bytes = section.bytes;
		table->memory = section.memory;
	}
	return table;
}

void frame_table_destroy(struct frame_table *table)
{
	if (!table)
		return;
	if (table->is_eh)
		dwarf_cfi_end(table->rules);
	dwarf_end(table->dwarf);
	elf_view_free(&table->view);
	range_index_free(&table->index);
	free(table->memory);
	free(table);
}

Dwarf_CFI *frame_table_rules(struct frame_table *table)
{
	if (table->view.headers || !table->entries.bytes.size || !elf_file_is_64(table->file))
		return table->rules;
	const struct elf_view_part parts[] = {
		{ ".eh_frame_hdr", table->header.bytes, table->header.address },
		{ table->is_eh ? ".eh_frame" : ".debug_frame", table->entries.bytes,
		  table->entries.address },
	};
	table->view = elf_view_create(table->file, parts, ARRAY_LEN(parts));
	if (table->is_eh) {
		table->rules = dwarf_getcfi_elf(table->view.elf);
	} else {
		table->dwarf = dwarf_begin_elf(table->view.elf, DWARF_C_READ, NULL);
		table->rules = dwarf_getcfi(table->dwarf);
	}
	return table->rules;
}

static struct hdr_entry row_at(const struct frame_table *table, size_t index)
{
	struct hdr_entry row;
	struct reader r = reader_at(table->rows, index * sizeof(row));
	reader_copy(&r, &row, sizeof(row));
	return row;
}

// Both searches give the last FDE that starts at or before `address`, and the next one's start.
static struct image_range search_rows(struct frame_table *table, uint64_t address, uint64_t *next)
{
	size_t count = table->rows.size / sizeof(struct hdr_entry);
	uint64_t base = table->header.address;
	size_t low = partition_point(i, count, base + row_at(table, i).code <= address);
	if (low < count)
		*next = base + row_at(table, low).code;
	// The first row is read even if it starts too late, to tell a gap from damage.
	Dwarf_CFI_Entry entry;
	struct hdr_entry row = row_at(table, low ? low - 1 : 0);
	Dwarf_Off offset = base + row.entry - table->entries.address;
	struct image_range range = { 0 };
	if (read_entry(table, offset, &offset, &entry) == 0)
		range = entry_range(table, &entry);
	table->damaged |= range.start != base + row.code;
	return low ? range : (struct image_range){ 0 };
}

static struct image_range search_index(struct frame_table *table, uint64_t address, uint64_t *next)
{
	if (!table->indexed)
		build_index(table);
	const struct index_range *ranges = table->index.ranges.items;
	size_t rank = range_index_rank(&table->index, address);
	if (rank < table->index.ranges.count)
		*next = ranges[rank].start;
	if (!rank)
		return (struct image_range){ 0 };
	const struct index_range *range =
		range_index_find(&table->index, address) ?: &ranges[rank - 1];
	return (struct image_range){ range->start, range->size };
}

bool frame_table_find(struct frame_table *table, uint64_t address, struct image_range *ret)
{
	uint64_t next = UINT64_MAX;
	*ret = table->rows.size ? search_rows(table, address, &next) :
				  search_index(table, address, &next);
	if (address - ret->start < ret->size)
		return true;
	uint64_t start = MIN(ret->start + ret->size, address);
	*ret = (struct image_range){ start, next - start };
	return false;
}

bool frame_table_damaged(const struct frame_table *table)
{
	return table->damaged;
}
