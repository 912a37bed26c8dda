// opannotate --assembly: the sampled symbols as objdump -d would list them, in order of address.
#include <inttypes.h>

#include "base/escape.h"
#include "compat/annotate/listing.h"
#include "image/demangle.h"
#include "view/annotate/listing.h"

#define BYTES_WIDTH 21

struct writer {
	struct buffer *out;
	const struct op_listing *listing;
	const char *missing_library;

	// Of the image that is being listed.
	struct elf_file *file; // NULL if it is unavailable
	const struct elf_section *section;

	// Of the symbol.
	const struct annotated_symbol *symbol;
	struct image *image; // NULL if it cannot be disassembled
	size_t next_address;
	const char *source_path;
	uint32_t source_line;
};

static void put_blank_gutter(struct writer *w)
{
	op_listing_put_gutter(w->out, w->listing->annotation, NULL);
}

static void put_blank_line(struct writer *w)
{
	put_blank_gutter(w);
	buffer_putc(w->out, '\n');
}

static const char *format_of(const struct image *image)
{
	return image && image_arch(image) ? image_arch(image)->elf_format : "unknown";
}

static void start_image(struct writer *w)
{
	elf_file_destroy(w->file);
	w->file = artifacts_open_file(symbol_binary(w->symbol));
	w->section = NULL;
	put_blank_line(w);
	put_blank_gutter(w);
	escape_text(w->out, symbol_image(w->symbol)->path);
	buffer_printf(w->out, ":     file format %s\n", format_of(symbol_binary(w->symbol)->image));
	put_blank_line(w);
}

static void enter_section(struct writer *w, uint64_t address)
{
	for (size_t i = 0; w->file && i < w->file->sections.count; i++) {
		const struct elf_section *section = &w->file->sections.items[i];
		if (section == w->section || !(section->header.sh_flags & SHF_EXECINSTR) ||
		    address - section->header.sh_addr >= section->header.sh_size)
			continue;
		w->section = section;
		put_blank_line(w);
		put_blank_gutter(w);
		buffer_puts(w->out, "Disassembly of section ");
		escape_text(w->out, section->name);
		buffer_puts(w->out, ":\n");
		return;
	}
}

static void put_label(struct writer *w, uint64_t address, bool is_fragment)
{
	enter_section(w, address);
	put_blank_line(w);
	buffer_printf(w->out, "%016" PRIx64 " <", address);
	escape_text(w->out, w->symbol->function.name);
	buffer_puts(w->out, is_fragment ? ".cold>:" : ">:");
	if (!w->next_address)
		op_listing_put_total(w->out, w->listing->annotation, w->symbol);
	buffer_putc(w->out, '\n');
}

// Starts an address's line, with the counts of the next sampled address if that is before `end`.
static void put_address(struct writer *w, uint64_t address, uint64_t end)
{
	const struct annotated_positions *positions = &w->symbol->addresses;
	bool is_sampled = w->next_address < positions->count &&
			  positions->items[w->next_address].position < end;
	op_listing_put_gutter(w->out, w->listing->annotation,
			      is_sampled ? &positions->items[w->next_address++] : NULL);
	buffer_printf(w->out, "%8" PRIx64 ":\t", address);
}

// The sampled addresses before `end` that are not the start of a known instruction.
static void put_unmatched_addresses(struct writer *w, uint64_t end, const char *remark)
{
	const struct annotated_positions *positions = &w->symbol->addresses;
	while (w->next_address < positions->count &&
	       positions->items[w->next_address].position < end) {
		put_address(w, positions->items[w->next_address].position, end);
		buffer_printf(w->out, "(%s)\n", remark);
	}
}

static void put_source(struct writer *w, uint64_t address)
{
	struct location location;
	struct artifacts *artifacts = w->symbol->artifacts;
	artifacts_locate(artifacts, w->symbol->function.image, address, &location);
	const struct location_level *level = &location.levels[location.depth - 1];
	const char *path = string_set_intern(&artifacts->profile->strings, level->file);
	if (!path || !level->line || (path == w->source_path && level->line == w->source_line))
		return;
	w->source_path = path;
	w->source_line = level->line;
	if (w->listing->with_line_numbers) {
		put_blank_gutter(w);
		escape_text(w->out, path);
		buffer_printf(w->out, ":%u\n", level->line);
	}
	const struct source_artifact *source =
		w->listing->with_source ?
			artifacts_source(artifacts, w->symbol->function.image, path) :
			NULL;
	if (!listing_has_text(source))
		return;
	put_blank_gutter(w);
	op_listing_put_text(w->out, w->listing, &source->text, w->source_line);
	buffer_putc(w->out, '\n');
}

static void put_name(struct writer *w, const char *name, uint64_t offset)
{
	const struct profile_function *own = &w->symbol->function;
	bool is_own = own->mangled && string_equal(name, own->mangled);
	AUTO_FREE char *readable = is_own || w->listing->keeps_mangled ? NULL : demangle(name);
	buffer_puts(w->out, " <");
	escape_text(w->out, is_own ? own->name : readable ?: name);
	if (offset)
		buffer_printf(w->out, "+0x%" PRIx64, offset);
	buffer_putc(w->out, '>');
}

// A branch ends in its target, which objdump writes as "1139 <mix+0x10>".
static void put_branch(struct writer *w, const char *text, uint64_t target)
{
	struct location there;
	image_locate(w->image, target, &there);
	size_t length = strlen(text);
	while (length && !strchr(" ,", text[length - 1]))
		length--;
	buffer_put(w->out, text, length);
	buffer_printf(w->out, "%s%" PRIx64, there.levels[0].name ? "" : "0x", target);
	if (there.levels[0].name)
		put_name(w, there.levels[0].name, target - there.start);
}

static void put_bytes(struct writer *w, struct code code, uint64_t address, size_t length)
{
	struct reader r = reader_at(code.bytes, address - code.address);
	for (size_t i = 0; i < length; i++)
		buffer_printf(w->out, "%02x ", reader_u8(&r));
	buffer_printf(w->out, "%*s\t", (int)(BYTES_WIDTH - MIN(3 * length, BYTES_WIDTH)), "");
}

// Returns the address of the next instruction.
static uint64_t put_instruction(struct writer *w, struct code code, uint64_t address)
{
	const struct arch *arch = image_arch(w->image);
	enum syntax syntax = w->listing->is_intel ? SYNTAX_OBJDUMP_INTEL : SYNTAX_OBJDUMP_ATT;
	struct disassembly in;
	w->missing_library = arch->disassemble(code, address, syntax, &in) ?: w->missing_library;
	if (w->listing->with_source || w->listing->with_line_numbers)
		put_source(w, address);
	put_address(w, address, address + 1);
	if (w->listing->with_bytes)
		put_bytes(w, code, address, in.length);
	struct transfer transfer;
	if (!w->missing_library && arch->decode_transfer(code, address, &transfer) &&
	    transfer.target)
		put_branch(w, in.text, transfer.target);
	else
		buffer_puts(w->out, in.text);
	const char *import = in.slot ? image_import(w->image, in.slot) : NULL;
	if (import) {
		buffer_printf(w->out, "        # %" PRIx64, in.slot);
		put_name(w, import, 0);
	}
	buffer_putc(w->out, '\n');
	put_unmatched_addresses(w, address + in.length, "inside the instruction above");
	return address + in.length;
}

// Lists the contiguous part of the symbol, hot or cold, that contains `sampled`.
static void put_piece(struct writer *w, uint64_t sampled)
{
	struct location piece;
	struct image_range range;
	image_locate(w->image, sampled, &piece);
	put_label(w, piece.start, image_symbol(w->image, sampled, &range) && range.is_fragment);
	w->source_path = NULL;
	for (uint64_t at = piece.start; at - piece.start < piece.size;) {
		struct code code = image_code(w->image, at);
		if (!code.bytes.size)
			break;
		at = put_instruction(w, code, at);
	}
}

// Returns whether the symbol could be disassembled.
static bool put_symbol(struct writer *w)
{
	struct image *image = symbol_binary(w->symbol)->image;
	const struct annotated_positions *positions = &w->symbol->addresses;
	w->image = image && image_arch(image) ? image : NULL;
	w->next_address = 0;
	if (!w->image)
		put_label(w, w->symbol->function.start, false);
	while (w->next_address < positions->count) {
		size_t before = w->next_address;
		if (w->image)
			put_piece(w, positions->items[before].position);
		if (w->next_address == before) {
			put_address(w, positions->items[before].position, UINT64_MAX);
			buffer_puts(w->out, "(code not available)\n");
			w->next_address = before + 1;
		}
	}
	return w->image;
}

// A symbol, with its image's rank. Images are ordered by their heaviest symbols.
struct ranked {
	const struct annotated_symbol *symbol;
	uint32_t image_rank;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return COMPARE(a->image_rank, b->image_rank)				     ?:
		       COMPARE(a->symbol->function.start, b->symbol->function.start) ?:
		       COMPARE(a->symbol->total.order, b->symbol->total.order);
}

size_t op_assembly_write(struct output *out, const struct op_listing *listing,
			 const char **ret_missing_library)
{
	VECTOR(struct ranked) order = { 0 };
	AUTO(id_map_free) struct id_map ranks = { 0 };
	vector_for_each(symbol, &listing->annotation->symbols) {
		if (!op_listing_shows(listing, &(*symbol)->total))
			continue;
		uint32_t *rank = id_map_put(&ranks, (*symbol)->image_key);
		*rank = *rank ?: map_count(&ranks);
		vector_push(&order, (struct ranked){ *symbol, *rank });
	}
	vector_sort(&order, compare_ranked);
	struct writer w = { &out->text, listing };
	size_t count = 0;
	buffer_puts(w.out, listing->heading);
	for (size_t i = 0; i < order.count && output_drain(out); i++) {
		w.symbol = order.items[i].symbol;
		if (!i || order.items[i].image_rank != order.items[i - 1].image_rank)
			start_image(&w);
		count += put_symbol(&w);
	}
	elf_file_destroy(w.file);
	vector_free(&order);
	*ret_missing_library = w.missing_library;
	return count;
}
