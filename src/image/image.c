#include "image/image.h"

#include <pthread.h>

#include "base/buffer.h"
#include "image/debug_files.h"
#include "image/debug_info.h"
#include "image/download.h"
#include "image/frame_table.h"
#include "image/plt.h"
#include "image/process_copy.h"
#include "image/symbols.h"
#include "image/unpack.h"

struct image {
	// Fixed once open. The last two files may be NULL.
	struct elf_file *file, *debug, *supplement;
	const struct arch *arch;

	// Shared by both threads, and loaded when first needed.
	pthread_mutex_t lock;
	struct symbols *symbols;
	struct frame_table *frames[IMAGE_DEBUG_FRAME + 1];
	bool checked_sections, has_bad_sections, packs_too_much;

	// The naming thread's own.
	bool sought_debug_info;
	struct debug_info *debug_info;
	struct elf_file *downloaded, *downloaded_supplement;
	struct symbols *downloaded_symbols;
	struct buffer stub_name;
};

static bool has_dwarf(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_info");
}

// Takes `file`. If that is NULL, errno says why.
static struct error *create_alone(struct elf_file *file, const char *name, struct image **ret)
{
	if (!file && errno != ENOEXEC)
		return error_create(errno, NULL, "cannot read %s: %m", name);
	if (!file || !elf_file_segment(file, PT_LOAD)) {
		elf_file_destroy(file);
		return error_create(ENOEXEC, NULL, "%s is not a valid ELF program or library",
				    name);
	}
	struct image *image = xcalloc(1, sizeof(*image));
	pthread_mutex_init(&image->lock, NULL);
	image->file = file;
	image->arch = elf_file_is_64(file) ? arch_by_elf_machine(file->header.e_machine) : NULL;
	*ret = image;
	return NULL;
}

// The same, with the debug files that can be found for it.
static struct error *create(struct elf_file *file, const char *name, const char *path, int root_fd,
			    struct image **ret)
{
	struct image *image = NULL;
	struct error *err = create_alone(file, name, &image);
	if (!image)
		return err;
	AUTO_FREE char *debug_path = NULL;
	if (!has_dwarf(file))
		image->debug = debug_file_find(file, path, root_fd, &debug_path);
	image->supplement =
		debug_file_find_supplement(image->debug ?: file, debug_path ?: path, root_fd);
	*ret = image;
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
	struct elf_file *file = process_copy(read, context, header_address);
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
	struct image *image = NULL;
	struct error *err = create_alone(adopt(parts[IMAGE_CODE]), name, &image);
	if (!image)
		return err;
	image->debug = TAKE(debug);
	image->supplement = TAKE(supplement);
	image->sought_debug_info = true;
	image->debug_info = debug_info_create(image->debug ?: image->file, image->supplement);
	*ret = image;
	return NULL;
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	buffer_free(&image->stub_name);
	debug_info_destroy(image->debug_info);
	symbols_destroy(image->downloaded_symbols);
	symbols_destroy(image->symbols);
	array_for_each(table, image->frames)
		frame_table_destroy(*table);
	elf_file_destroy(image->downloaded_supplement);
	elf_file_destroy(image->downloaded);
	elf_file_destroy(image->supplement);
	elf_file_destroy(image->debug);
	elf_file_destroy(image->file);
	pthread_mutex_destroy(&image->lock);
	free(image);
}

const struct build_id *image_build_id(const struct image *image)
{
	return &image->file->build_id;
}

const struct arch *image_arch(const struct image *image)
{
	return image->arch;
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

bool image_overwritten(const struct image *image)
{
	return elf_file_changed(image->file) || elf_file_changed(image->debug) ||
	       elf_file_changed(image->supplement);
}

// The caller of these two holds the lock.

static struct frame_table *frames(struct image *image, enum image_cfi which)
{
	if (!image->frames[which]) {
		bool separate = which == IMAGE_DEBUG_FRAME &&
				!elf_file_section(image->file, ".debug_frame");
		image->frames[which] =
			frame_table_create(separate ? image->debug : image->file, which);
	}
	return image->frames[which];
}

static struct symbols *symbols(struct image *image)
{
	if (!image->symbols)
		image->symbols = symbols_create(image->file, image->debug);
	return image->symbols;
}

Dwarf_CFI *image_cfi(struct image *image, enum image_cfi which)
{
	pthread_mutex_lock(&image->lock);
	Dwarf_CFI *rules = frame_table_rules(frames(image, which));
	pthread_mutex_unlock(&image->lock);
	return rules;
}

static struct image_range intersection(struct image_range a, struct image_range b)
{
	uint64_t start = MAX(a.start, b.start);
	return (struct image_range){ start, MIN(a.start + a.size, b.start + b.size) - start };
}

bool image_cfi_range(struct image *image, uint64_t address, struct image_range *ret)
{
	pthread_mutex_lock(&image->lock);
	bool found = frame_table_find(frames(image, IMAGE_EH_FRAME), address, ret);
	struct image_range gap = *ret;
	found = found || frame_table_find(frames(image, IMAGE_DEBUG_FRAME), address, ret);
	pthread_mutex_unlock(&image->lock);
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
static const char *accept_symbol(struct image *image, struct symbol symbol, uint64_t address,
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
	struct symbol symbol;
	pthread_mutex_lock(&image->lock);
	bool found = symbols_find(symbols(image), address, &symbol);
	pthread_mutex_unlock(&image->lock);
	return found ? accept_symbol(image, symbol, address, ret) : NULL;
}

const char *image_import(struct image *image, uint64_t address)
{
	struct plt_target target;
	if (!plt_find_target(image->file, address, &target))
		return NULL;
	if (!target.name) {
		pthread_mutex_lock(&image->lock);
		target.name = symbols_find_indirect(symbols(image), target.resolver);
		pthread_mutex_unlock(&image->lock);
	}
	return target.name;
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

static void seek_debug_info(struct image *image)
{
	image->sought_debug_info = true;
	const struct elf_file *source = image->debug ?: image->file;
	if (!has_dwarf(source)) {
		source = image->downloaded = download_debug_file(&image->file->build_id);
		if (!source)
			return;
		image->downloaded_symbols = symbols_create(image->file, source);
	}
	if (!image->supplement) {
		struct build_id id = debug_file_supplement_id(source);
		image->downloaded_supplement = download_debug_file(&id);
	}
	image->debug_info =
		debug_info_create(source, image->supplement ?: image->downloaded_supplement);
}

void image_prepare_names(struct image *image)
{
	const struct elf_file *source = image->debug ?: image->file;
	if (!image->sought_debug_info && has_dwarf(source) &&
	    (image->supplement || !debug_file_supplement_id(source).size))
		seek_debug_info(image);
	image_symbol(image, 0, &(struct image_range){ 0 });
}

struct span image_part(struct image *image, enum image_part part)
{
	if (!image->sought_debug_info)
		seek_debug_info(image);
	const struct elf_file *files[] = {
		[IMAGE_CODE] = image->file,
		[IMAGE_DEBUG] = image->downloaded ?: image->debug,
		[IMAGE_SUPPLEMENT] = image->supplement ?: image->downloaded_supplement,
	};
	return files[part] ? files[part]->bytes : (struct span){ 0 };
}

static const char *name_function(struct image *image, uint64_t address, struct image_range *ret)
{
	if (!image->sought_debug_info)
		seek_debug_info(image);
	struct symbol symbol;
	if (image->downloaded_symbols && symbols_find(image->downloaded_symbols, address, &symbol))
		return accept_symbol(image, symbol, address, ret);
	return image_symbol(image, address, ret);
}

static void locate(struct image *image, uint64_t address, struct location *ret)
{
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
	return image_overwritten(image) || elf_file_changed(image->downloaded) ||
	       elf_file_changed(image->downloaded_supplement);
}

void image_locate(struct image *image, uint64_t address, struct location *ret)
{
	if (!sources_changed(image))
		locate(image, address, ret);
	// Every string is a copy, so an answer that passes this check stays true.
	if (sources_changed(image))
		location_init(ret, NULL, address, 1);
}

static void check_sections(struct image *image)
{
	image->checked_sections = true;
	image->has_bad_sections = elf_file_sections_damaged(image->file);
	image->packs_too_much =
		unpack_is_refused(image->file) || (image->debug && unpack_is_refused(image->debug));
}

const char *image_damage(struct image *image, uint64_t address)
{
	struct image_range range;
	const char *part = NULL;
	pthread_mutex_lock(&image->lock);
	frame_table_find(frames(image, IMAGE_EH_FRAME), address, &range);
	if (!image->checked_sections)
		check_sections(image);
	if (image->has_bad_sections)
		part = "section headers";
	else if (symbols_damaged(symbols(image)))
		part = "symbol table";
	else if (frame_table_damaged(frames(image, IMAGE_EH_FRAME)))
		part = ".eh_frame";
	else if (image->packs_too_much)
		part = "compressed sections, which are too large for its size";
	pthread_mutex_unlock(&image->lock);
	return part;
}
