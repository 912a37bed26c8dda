// Puts the image layer on the command line, for tests/stacks/test_names.py.
//
//	probe file PATH [ROOT]   answers each hex address on stdin with a line of JSON
//	probe loaded PATH        the same, for a library as read back from this process's memory
//	probe kernel PATH        the same, for a file in the format of /proc/kallsyms
//	probe mutate PATH COUNT  looks those addresses up in COUNT damaged copies of the file
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "../unit.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/json.h"
#include "image/elf_file.h"
#include "image/image.h"
#include "image/kallsyms.h"

static void check(struct error *err)
{
	if (!err)
		return;
	fprintf(stderr, "%s\n", err->cause);
	error_destroy(err);
	exit(1);
}

static bool next_address(uint64_t *ret)
{
	char line[32];
	if (!fgets(line, sizeof(line), stdin))
		return false;
	*ret = strtoull(line, NULL, 16);
	return true;
}

static void put_string(struct buffer *out, const char *key, const char *text)
{
	buffer_printf(out, "\"%s\":", key);
	if (text)
		json_put_text(out, text);
	else
		buffer_puts(out, "null");
	buffer_putc(out, ',');
}

static void put_location(struct buffer *out, const struct location *location)
{
	buffer_printf(out, "\"start\":%" PRIu64 ",\"size\":%" PRIu64 ",\"levels\":[",
		      location->start, location->size);
	for (size_t i = 0; i < location->depth; i++) {
		const struct location_level *level = &location->levels[i];
		buffer_puts(out, i ? ",{" : "{");
		put_string(out, "name", level->name);
		put_string(out, "file", level->file);
		put_string(out, "declared_file", level->declared_file);
		buffer_printf(out, "\"line\":%u,\"declared_line\":%u}", level->line,
			      level->declared_line);
	}
	buffer_putc(out, ']');
}

static bool has_rules(struct image *image, enum image_cfi which, uint64_t address)
{
	Dwarf_CFI *rules = image_cfi(image, which);
	AUTO_FREE Dwarf_Frame *frame = NULL;
	return rules && dwarf_cfi_addrframe(rules, address, &frame) == 0;
}

// Asks all that there is to ask, and aborts if a range does not hold the address.
static void describe(struct image *image, uint64_t address, struct buffer *out)
{
	struct location location;
	struct image_range cfi, symbol;
	image_locate(image, address, &location);
	bool has_cfi = image_cfi_range(image, address, &cfi);
	const char *name = image_symbol(image, address, &symbol);
	struct code code = image_code(image, address);
	if (address - location.start >= location.size || address - cfi.start >= cfi.size ||
	    (name && address - symbol.start >= symbol.size))
		abort();

	put_string(out, "symbol", name);
	buffer_printf(out, "\"has_cfi\":%d,\"cfi\":[%" PRIu64 ",%" PRIu64 "],", has_cfi, cfi.start,
		      cfi.size);
	buffer_printf(out, "\"eh_frame\":%d,\"debug_frame\":%d,\"byte\":%d,",
		      has_rules(image, IMAGE_EH_FRAME, address),
		      has_rules(image, IMAGE_DEBUG_FRAME, address),
		      code.bytes.size ? code.bytes.data[address - code.address] : -1);
	buffer_printf(out, "\"overwritten\":%d,", image_overwritten(image));
	put_location(out, &location);
}

static void answer(struct image *image, struct kallsyms *kallsyms)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct location location;
	for (uint64_t address; next_address(&address); out.size = 0) {
		if (image)
			describe(image, address, &out);
		else if (kallsyms_locate(kallsyms, address, &location))
			put_location(&out, &location);
		printf("{%s}\n", buffer_text(&out));
		fflush(stdout);
	}
}

static size_t read_own_memory(void *context UNUSED, uint64_t address, void *out, size_t size)
{
	AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY);
	ssize_t got = pread(fd, out, size, address);
	return MAX(got, 0);
}

static uint64_t load(const char *path)
{
	Dl_info info = { 0 };
	void *library = dlopen(path, RTLD_NOW);
	if (!library || !dladdr(dlsym(library, "work"), &info))
		check(error_create(ENOEXEC, NULL, "cannot load %s", path));
	return (uintptr_t)info.dli_fbase;
}

// Damages one section, or one table of headers, so that small ones get their share.
static void damage(uint8_t *bytes, const struct elf_file *file, uint64_t *seed)
{
	const GElf_Ehdr *header = &file->header;
	size_t pick = random_below(seed, file->sections.count + 4);
	size_t start = 0, size = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
	if (pick < file->sections.count && file->sections.items[pick].bytes.size) {
		start = file->sections.items[pick].header.sh_offset;
		size = file->sections.items[pick].bytes.size;
	} else if (pick % 2 && header->e_shnum) {
		start = header->e_shoff;
		size = header->e_shnum * sizeof(Elf64_Shdr);
	}
	for (size_t count = 1 + random_below(seed, 8); count--;) {
		size_t at = random_below(seed, size), run = 1 + random_below(seed, 8);
		const uint8_t values[] = { 0, 0xff, 0x80, bytes[start + at] + 1,
					   random_next(seed) };
		size_t kind = random_below(seed, ARRAY_LEN(values));
		memset(bytes + start + at, values[kind], kind < 3 ? MIN(run, size - at) : 1);
	}
}

// Prints how many of the copies could be opened.
static void mutate(const char *path, uint64_t count)
{
	VECTOR(uint64_t) addresses = { 0 };
	for (uint64_t address; next_address(&address);)
		vector_push(&addresses, address);
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	AUTO(elf_file_cleanup) struct elf_file *file = must_allocate(elf_file_open(fd));
	AUTO_BUFFER struct buffer out = { 0 };
	size_t opened = 0;
	for (uint64_t round = 0; round < count; round++) {
		uint64_t seed = round;
		size_t size = file->bytes.size;
		uint8_t *bytes = xmemdup(file->bytes.data, size);
		for (size_t parts = 1 + random_below(&seed, 3); parts--;)
			damage(bytes, file, &seed);
		if (round % 16 == 0) {
			size = random_below(&seed, size);
			bytes = xreallocarray(bytes, size, 1);
		}
		AUTO(image_cleanup) struct image *image = NULL;
		error_destroy(image_from_bytes(bytes, size, path, &image));
		if (!image)
			continue;
		opened++;
		out.size = 0;
		vector_for_each(address, &addresses)
			describe(image, *address, &out);
	}
	printf("%zu\n", opened);
	vector_free(&addresses);
}

static void cancel_downloads(int number UNUSED)
{
	image_cancel_downloads();
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = cancel_downloads }, NULL);
	const char *mode = argv[1], *path = argv[2], *extra = argv[3];
	if (string_equal(mode, "mutate") && extra) {
		mutate(path, strtoull(extra, NULL, 10));
		return 0;
	}
	if (string_equal(mode, "kernel")) {
		struct kallsyms *kallsyms = kallsyms_create(path);
		answer(NULL, kallsyms);
		kallsyms_destroy(kallsyms);
		return 0;
	}
	AUTO(image_cleanup) struct image *image = NULL;
	if (string_equal(mode, "loaded")) {
		check(image_from_process(read_own_memory, NULL, load(path), path, &image));
	} else {
		AUTO_CLOSE int root_fd = extra ? open(extra, O_PATH) : -1;
		int fd = extra ? openat(root_fd, path + 1, O_RDONLY) : open(path, O_RDONLY);
		check(image_open(fd, path, root_fd, &image));
	}
	answer(image, NULL);
	return 0;
}
