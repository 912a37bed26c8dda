#include "engine/import/local_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "image/elf_file.h"

bool local_is_same_machine(const struct perf_data *data)
{
	struct utsname system;
	return uname(&system) == 0 && string_equal(system.nodename, data->host) &&
	       string_equal(system.release, data->kernel) &&
	       string_equal(system.machine, data->arch);
}

// Older versions of perf pad a short id with zeroes, and all versions cut a long one to 20 bytes.
static bool is_recorded_as(const struct build_id *real, const struct build_id *recorded)
{
	struct build_id padded = { recorded->size };
	memcpy(padded.bytes, real->bytes, MIN(real->size, padded.size));
	return real->size && recorded->size >= MIN(real->size, 20) &&
	       build_id_equal(&padded, recorded);
}

// Returns the image, which may be NULL, if it has the wanted id. Otherwise destroys it.
static struct image *if_matching(struct image *image, const struct build_id *wanted)
{
	if (!image || !wanted->size || is_recorded_as(image_build_id(image), wanted))
		return image;
	image_destroy(image);
	return NULL;
}

// Takes ownership of `fd`, which may be negative.
static struct image *open_matching(int fd, const struct target_mapping *mapping)
{
	struct image *image = NULL;
	if (fd >= 0)
		error_destroy(image_open(fd, mapping->path, -1, &image));
	return if_matching(image, &mapping->build_id);
}

// perf keeps a copy of each file that it has sampled.
static struct image *open_cached(const struct target_mapping *mapping)
{
	static const char *const names[] = { "/elf", "/vdso", "" };
	struct build_id_text id = build_id_text(&mapping->build_id);
	const char *home = getenv("HOME");
	struct image *image = NULL;
	for (size_t i = 0; home && !image && i < ARRAY_LEN(names); i++) {
		AUTO_FREE char *path = xasprintf("%s/.debug/.build-id/%.2s/%s%s", home, id.hex,
						 id.hex + 2, names[i]);
		image = open_matching(file_open_regular(AT_FDCWD, path, 0), mapping);
	}
	return image;
}

// A 32-bit process, whose addresses are below 4 GiB, has a different vDSO from ours.
static struct image *own_vdso(const struct target_mapping *mapping)
{
	if (mapping->start <= UINT32_MAX)
		return NULL;
	return if_matching(image_of_vdso(), &mapping->build_id);
}

// A reinstalled file can have an old mtime and a reused inode, so its birth time counts too. Its
// ctime does not: perf changes that, by linking the file into its cache.
static bool is_unchanged(int fd, uint64_t inode, uint64_t mapped_ns)
{
	struct statx st = { 0 };
	if (statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MTIME | STATX_BTIME, &st) < 0)
		return false;
	uint64_t written_ns = st.stx_mtime.tv_sec * NS_PER_S + st.stx_mtime.tv_nsec;
	uint64_t born_ns = st.stx_btime.tv_sec * NS_PER_S + st.stx_btime.tv_nsec;
	return st.stx_ino == inode && MAX(written_ns, born_ns) <= mapped_ns;
}

static struct image *open_in_place(const struct target_mapping *mapping, uint64_t mapped_ns)
{
	if (string_equal(mapping->path, "[vdso]"))
		return own_vdso(mapping);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, mapping->path, 0);
	if (fd < 0 || (!mapping->build_id.size && !is_unchanged(fd, mapping->inode, mapped_ns)))
		return NULL;
	return open_matching(take_fd(&fd), mapping);
}

struct image *local_image(const struct perf_data *data, const struct target_mapping *mapping,
			  uint64_t mapped_ns)
{
	if (mapping->build_id.size)
		return open_in_place(mapping, mapped_ns) ?: open_cached(mapping);
	return local_is_same_machine(data) ? open_in_place(mapping, mapped_ns) : NULL;
}

static bool kernel_has_build_id(const struct build_id *recorded)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	file_read(&notes, "/sys/kernel/notes");
	struct span found =
		elf_build_id_among((struct span){ (uint8_t *)notes.data, notes.size }, 4);
	if (!found.size)
		return false;
	struct build_id id = { found.size };
	memcpy(id.bytes, found.data, found.size);
	return is_recorded_as(&id, recorded);
}

// 0 if it is absent or hidden.
static uint64_t kernel_address_of(const char *symbol)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	AUTO_FREE char *ending = xasprintf(" %s\n", symbol);
	char line[1024];
	bool found = false;
	while (file && !found && fgets(line, sizeof(line), file))
		found = ends_with(line, ending);
	if (file)
		fclose(file);
	return found ? strtoull(line, NULL, 16) : 0;
}

bool local_kernel_is(const struct kernel_text *kernel)
{
	return kernel->symbol_address && kernel_has_build_id(&kernel->build_id) &&
	       kernel_address_of(kernel->symbol) == kernel->symbol_address;
}
