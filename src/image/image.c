#include "image/image.h"

#include <libdeflate.h>
#include <pthread.h>

#include "base/buffer.h"
#include "base/lock.h"
#include "image/debug_files.h"
#include "image/debug_info.h"
#include "image/frame_table.h"
#include "image/plt.h"
#include "image/symbol_table.h"
#include "image/symbols.h"
#include "image/unpack.h"

struct image {
	// Fixed once open.
	struct elf_file *file;
	struct debug_search *search;
	const struct arch *arch;
	struct go_table *go_table;

	// Shared by both threads, and loaded when first needed. Symbols can take long to load, and
	// the unwinder seldom needs them, so they have a lock of their own.
	pthread_mutex_t symbols_lock, frames_lock;
	struct symbols *symbols;
	struct frame_table *frames[IMAGE_DEBUG_FRAME + 1];

	// The naming thread's own.
	bool checked_sections, has_bad_sections, exceeds_budget;
	bool started_download, read_debug_info;
	struct download *download; // until it has ended
	struct downloaded downloaded;
	struct symbols *downloaded_symbols;
	struct debug_info *debug_info;
	struct buffer stub_name;
	struct go_strings go_strings;
};

static bool has_dwarf(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_info");
}

// Takes `file`. If that is NULL, errno says why.
static struct error *create_without_search(struct elf_file *file, const char *name,
					   struct image **ret)
{
	if (!file && errno != ENOEXEC)
		return error_create(errno, NULL, "cannot read %s: %m", name);
	if (!file || !elf_file_segment(file, PT_LOAD)) {
		elf_file_destroy(file);
		return error_create(ENOEXEC, NULL, "%s is not a valid ELF program or library",
				    name);
	}
	struct image *image = xcalloc(1, sizeof(*image));
	pthread_mutex_init(&image->symbols_lock, NULL);
	pthread_mutex_init(&image->frames_lock, NULL);
	image->file = file;
	image->arch = elf_file_is_64(file) ? arch_by_elf_machine(file->header.e_machine) : NULL;
	image->go_table = go_table_create(file);
	*ret = image;
	return NULL;
}

// The same, with the debug files that can be found for it.
static struct error *create(struct elf_file *file, const char *name, const char *path, int root_fd,
			    struct image **ret)
{
	TRY(create_without_search(file, name, ret));
	(*ret)->search = debug_search_create(file, path, root_fd);
	return NULL;
}

struct error *image_open(int fd, const char *path, int root_fd, struct image **ret)
{
	AUTO_CLOSE int owned = fd;
	return create(elf_file_open(owned), path, path, root_fd, ret);
}

struct error *image_from_bytes(void *bytes, size_t size, const char *name, struct image **ret)
{
	return create(elf_file_adopt(bytes, size), name, NULL, -1, ret);
}

struct error *image_from_process(image_memory_reader *read, void *context, uint64_t header_address,
				 const char *name, struct image **ret)
{
	struct elf_file *file = elf_file_from_process(read, context, header_address);
	if (!file)
		return error_create(ENOEXEC, NULL, "cannot read %s from the process's memory",
				    name);
	return create(file, name, NULL, -1, ret);
}

static struct elf_file *adopt(struct span bytes)
{
	errno = ENOEXEC;
	return bytes.data ? elf_file_adopt((void *)bytes.data, bytes.size) : NULL;
}

struct error *image_from_parts(const struct span parts[IMAGE_PARTS], const char *name,
			       struct image **ret)
{
	AUTO(elf_file_cleanup) struct elf_file *debug = adopt(parts[IMAGE_DEBUG]);
	AUTO(elf_file_cleanup) struct elf_file *supplement = adopt(parts[IMAGE_SUPPLEMENT]);
	TRY(create_without_search(adopt(parts[IMAGE_CODE]), name, ret));
	(*ret)->search =
		debug_search_of_files((struct debug_files){ TAKE(debug), TAKE(supplement) });
	(*ret)->started_download = true;
	return NULL;
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	go_strings_clear(&image->go_strings);
	go_table_destroy(image->go_table);
	buffer_free(&image->stub_name);
	debug_info_destroy(image->debug_info);
	symbols_destroy(image->downloaded_symbols);
	symbols_destroy(image->symbols);
	array_for_each(table, image->frames)
		frame_table_destroy(*table);
	download_abandon(image->download);
	elf_file_destroy(image->downloaded.supplement);
	elf_file_destroy(image->downloaded.debug);
	debug_search_destroy(image->search);
	elf_file_destroy(image->file);
	pthread_mutex_destroy(&image->symbols_lock);
	pthread_mutex_destroy(&image->frames_lock);
	free(image);
}

const struct build_id *image_build_id(const struct image *image)
{
	return &image->file->build_id;
}

uint32_t image_checksum(const struct image *image)
{
	struct span bytes = image->file->bytes;
	return libdeflate_crc32(0, bytes.data, MIN(bytes.size, MIB(1)));
}

const struct arch *image_arch(const struct image *image)
{
	return image->arch;
}

const struct go_table *image_go_table(const struct image *image)
{
	return image->go_table;
}

uint64_t image_entry(const struct image *image)
{
	return image->file->header.e_entry;
}

// Segments can share a page of the file, so a mapping may hold several. It was made for the
// executable one, if any, that it holds the most of.
bool image_address_of(const struct image *image, uint64_t file_offset, uint64_t size, uint64_t *ret)
{
	uint64_t best_size = 0;
	bool best_is_code = false;
	vector_for_each(segment, &image->file->segments) {
		uint64_t start = MAX(file_offset, segment->p_offset);
		uint64_t end = MIN(file_offset + size, segment->p_offset + segment->p_filesz);
		bool is_code = segment->p_flags & PF_X;
		if (segment->p_type != PT_LOAD || start >= end ||
		    (is_code == best_is_code ? end - start <= best_size : best_is_code))
			continue;
		best_size = end - start;
		best_is_code = is_code;
		*ret = segment->p_vaddr - segment->p_offset + file_offset;
	}
	return best_size;
}

struct code image_code(const struct image *image, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_holding(image->file, address, PF_X);
	if (!segment)
		return (struct code){ 0 };
	struct code code = { elf_file_bytes_from(image->file, segment->p_vaddr), segment->p_vaddr };
	return address - code.address < code.bytes.size ? code : (struct code){ 0 };
}

struct code image_plt(const struct image *image, uint64_t address)
{
	return plt_section(image->file, address);
}

struct span image_bytes_from(const struct image *image, uint64_t address)
{
	return elf_file_bytes_from(image->file, address);
}

struct code image_section(const struct image *image, const char *name)
{
	const struct elf_section *section = elf_file_section(image->file, name);
	return section ? (struct code){ section->bytes, section->header.sh_addr } :
			 (struct code){ 0 };
}

bool image_find_export(const struct image *image, const char *name, struct image_range *ret)
{
	GElf_Sym entry;
	if (!symbol_table_find_export(image->file, name, &entry))
		return false;
	*ret = (struct image_range){ entry.st_value, entry.st_size };
	return true;
}

void image_each_symbol(const struct image *image, const char *prefix, image_symbol_visitor *visit,
		       void *context)
{
	const struct symbol_table tables[] = {
		symbol_table_of(image->file, elf_file_section_of_type(image->file, SHT_SYMTAB)),
		symbol_table_dynamic(image->file),
	};
	array_for_each(table, tables)
		symbol_table_each(table, prefix, visit, context);
}

struct symbol_search {
	const char *name;
	struct image_range *range;
	bool is_found;
};

static void keep_if_equal(void *context, const char *name, struct image_range range)
{
	struct symbol_search *search = context;
	if (!string_equal(name, search->name))
		return;
	*search->range = range;
	search->is_found = true;
}

bool image_find_symbol(const struct image *image, const char *name, struct image_range *ret)
{
	struct symbol_search search = { name, ret, image_find_export(image, name, ret) };
	if (!search.is_found)
		image_each_symbol(image, name, keep_if_equal, &search);
	return search.is_found;
}

bool image_pins_file(const struct image *image)
{
	return elf_file_is_mapped(image->file);
}

bool image_overwritten(const struct image *image)
{
	struct debug_files local = debug_search_peek(image->search);
	return elf_file_changed(image->file) || elf_file_changed(local.debug) ||
	       elf_file_changed(local.supplement);
}

static const struct elf_file *local_debug_file(struct image *image)
{
	return debug_search_wait(image->search).debug;
}

// The caller holds `frames_lock` or `symbols_lock` for these two.

static struct frame_table *frames(struct image *image, enum image_cfi which)
{
	if (!image->frames[which]) {
		bool separate = which == IMAGE_DEBUG_FRAME &&
				!elf_file_section(image->file, ".debug_frame");
		image->frames[which] =
			frame_table_create(separate ? local_debug_file(image) : image->file, which);
	}
	return image->frames[which];
}

static struct symbols *symbols(struct image *image)
{
	if (!image->symbols)
		image->symbols = symbols_create(image->file, local_debug_file(image));
	return image->symbols;
}

Dwarf_CFI *image_cfi(struct image *image, enum image_cfi which)
{
	SCOPED_LOCK(&image->frames_lock);
	return frame_table_rules(frames(image, which));
}

static struct image_range intersection(struct image_range a, struct image_range b)
{
	uint64_t start = MAX(a.start, b.start);
	return (struct image_range){ start, MIN(a.start + a.size, b.start + b.size) - start };
}

bool image_cfi_range(struct image *image, uint64_t address, struct image_range *ret)
{
	pthread_mutex_lock(&image->frames_lock);
	bool found = frame_table_find(frames(image, IMAGE_EH_FRAME), address, ret);
	struct image_range gap = *ret;
	found = found || frame_table_find(frames(image, IMAGE_DEBUG_FRAME), address, ret);
	pthread_mutex_unlock(&image->frames_lock);
	if (found)
		return true;
	*ret = intersection(*ret, gap);
	struct code code = image_code(image, address);
	if (code.bytes.size)
		*ret = intersection(*ret, (struct image_range){ code.address, code.bytes.size });
	return false;
}

// In a stripped file the next symbol may be many functions away, so a symbol with no size also
// ends where another function's CFI entry starts.
static const char *accept_symbol(struct image *image, struct elf_symbol symbol, uint64_t address,
				 struct image_range *ret)
{
	struct image_range range = { symbol.start, symbol.size }, entry;
	if (symbol.unsized) {
		image_cfi_range(image, symbol.start, &entry);
		range = intersection(range, entry);
	}
	if (address - range.start >= range.size)
		return NULL;
	*ret = range;
	ret->is_fragment = symbol.is_fragment;
	return symbol.name;
}

const char *image_symbol(struct image *image, uint64_t address, struct image_range *ret)
{
	struct elf_symbol symbol;
	pthread_mutex_lock(&image->symbols_lock);
	bool found = symbols_find(symbols(image), address, &symbol);
	pthread_mutex_unlock(&image->symbols_lock);
	return found ? accept_symbol(image, symbol, address, ret) : NULL;
}

const char *image_import(struct image *image, uint64_t address)
{
	struct plt_target target;
	if (!plt_find_target(image->file, address, &target))
		return NULL;
	if (target.name)
		return target.name;
	SCOPED_LOCK(&image->symbols_lock);
	return symbols_find_indirect(symbols(image), target.resolver);
}

static const char *name_stub(struct image *image, struct code plt, uint64_t address,
			     struct image_range *ret)
{
	struct image_range stub;
	uint64_t got_slot;
	if (!image->arch ||
	    !image->arch->find_plt_stub(plt, address, &stub.start, &stub.size, &got_slot))
		return NULL;
	*ret = stub;
	const char *name = image_import(image, got_slot);
	if (!name)
		return NULL;
	image->stub_name.size = 0;
	buffer_puts(&image->stub_name, name);
	buffer_puts(&image->stub_name, "@plt");
	return buffer_text(&image->stub_name);
}

bool image_is_downloading(struct image *image)
{
	if (!image->started_download) {
		image->started_download = true;
		struct debug_files local = debug_search_wait(image->search);
		const struct elf_file *source = local.debug ?: image->file;
		const struct build_id none = { 0 };
		if (!has_dwarf(source))
			image->download = download_start(image->file->build_id, none);
		else if (!local.supplement)
			image->download = download_start(none, debug_file_supplement_id(source));
	}
	return image->download && !download_has_ended(image->download);
}

static struct debug_files best_files(struct image *image)
{
	struct debug_files local = debug_search_wait(image->search);
	return (struct debug_files){ image->downloaded.debug ?: local.debug,
				     local.supplement ?: image->downloaded.supplement };
}

static void finish_download(struct image *image)
{
	image->downloaded = download_finish(TAKE(image->download));
	if (image->downloaded.debug)
		image->downloaded_symbols = symbols_create(image->file, image->downloaded.debug);
	if (image->downloaded.debug || image->downloaded.supplement)
		image->read_debug_info = false;
}

static void gather_files(struct image *image, bool waits)
{
	if ((!image_is_downloading(image) || waits) && image->download)
		finish_download(image);
}

// The DWARF is read again if a download has brought more.
static void read_debug_info(struct image *image)
{
	if (image->read_debug_info)
		return;
	image->read_debug_info = true;
	debug_info_destroy(TAKE(image->debug_info));
	struct debug_files files = best_files(image);
	const struct elf_file *source = files.debug ?: image->file;
	if (has_dwarf(source))
		image->debug_info = debug_info_create(source, files.supplement);
}

int image_download_failure(const struct image *image)
{
	return image->downloaded.failure;
}

void image_prepare_names(struct image *image)
{
	read_debug_info(image);
	image_symbol(image, 0, &(struct image_range){ 0 });
}

struct span image_part(struct image *image, enum image_part part)
{
	gather_files(image, true);
	struct debug_files best = best_files(image);
	const struct elf_file *files[] = {
		[IMAGE_CODE] = image->file,
		[IMAGE_DEBUG] = best.debug,
		[IMAGE_SUPPLEMENT] = best.supplement,
	};
	return files[part] ? files[part]->bytes : (struct span){ 0 };
}

static const char *name_function(struct image *image, uint64_t address, struct image_range *ret)
{
	read_debug_info(image);
	struct elf_symbol symbol;
	if (image->downloaded_symbols && symbols_find(image->downloaded_symbols, address, &symbol))
		return accept_symbol(image, symbol, address, ret);
	return image_symbol(image, address, ret);
}

static void locate(struct image *image, uint64_t address, struct location *ret)
{
	// Go's table has all that its DWARF has, and needs no loading.
	struct go_function function;
	if (go_table_find(image->go_table, address, &function))
		return go_table_locate(image->go_table, &function, address, &image->go_strings,
				       ret);
	struct image_range range = { 0 };
	struct code plt = image_plt(image, address);
	const char *name = plt.bytes.size ? name_stub(image, plt, address, &range) :
					    name_function(image, address, &range);
	if (!range.size && !image_cfi_range(image, address, &range))
		range = (struct image_range){ address, 1 };
	location_init(ret, name, range.start, range.size);
	if (image->debug_info && !plt.bytes.size)
		debug_info_describe(image->debug_info, address, ret);
}

static bool sources_changed(const struct image *image)
{
	return image_overwritten(image) || elf_file_changed(image->downloaded.debug) ||
	       elf_file_changed(image->downloaded.supplement);
}

void image_locate_now(struct image *image, uint64_t address, struct location *ret)
{
	gather_files(image, false);
	if (!sources_changed(image))
		locate(image, address, ret);
	// Every string is a copy, so an answer that passes this check stays true.
	if (sources_changed(image))
		location_init(ret, NULL, address, 1);
}

void image_locate(struct image *image, uint64_t address, struct location *ret)
{
	gather_files(image, true);
	image_locate_now(image, address, ret);
}

static void check_sections(struct image *image)
{
	const struct elf_file *debug = local_debug_file(image);
	image->checked_sections = true;
	image->has_bad_sections = elf_file_sections_damaged(image->file);
	image->exceeds_budget =
		unpack_is_refused(image->file) || (debug && unpack_is_refused(debug));
}

static bool has_damaged_symbols(struct image *image)
{
	SCOPED_LOCK(&image->symbols_lock);
	return symbols_damaged(symbols(image));
}

static bool has_damaged_eh_frame(struct image *image, uint64_t address)
{
	SCOPED_LOCK(&image->frames_lock);
	struct frame_table *table = frames(image, IMAGE_EH_FRAME);
	frame_table_find(table, address, &(struct image_range){ 0 });
	return frame_table_damaged(table);
}

const char *image_damage(struct image *image, uint64_t address)
{
	if (!image->checked_sections)
		check_sections(image);
	if (image->has_bad_sections)
		return "section headers";
	if (has_damaged_symbols(image))
		return "symbol table";
	if (has_damaged_eh_frame(image, address))
		return ".eh_frame";
	return image->exceeds_budget ? "compressed sections, which are too large for its size" :
				       NULL;
}
