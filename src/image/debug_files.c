#include "image/debug_files.h"

#include <fcntl.h>
#include <libdeflate.h>

#include "base/file.h"
#include "image/job.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_THREADS 4

struct file_lookup {
	int root_fd;
	struct build_id build_id;
	bool has_checksum;
	uint32_t checksum;

	struct elf_file *found;
	char *found_path;
};

static bool matches(const struct file_lookup *search, const struct elf_file *file)
{
	// A stripped program can have the very name and build id that we are looking for.
	if (!elf_file_section_of_type(file, SHT_SYMTAB) && !elf_file_section(file, ".debug_info") &&
	    !elf_file_section(file, ".debug_str"))
		return false;
	if (search->build_id.size && file->build_id.size)
		return build_id_equal(&search->build_id, &file->build_id);
	return search->has_checksum &&
	       libdeflate_crc32(0, file->bytes.data, file->bytes.size) == search->checksum;
}

static void try_at(struct file_lookup *search, int dir_fd, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(dir_fd, path, 0);
	AUTO(elf_file_cleanup) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
	if (file && matches(search, file))
		search->found = TAKE(file);
}

PRINTF(2) static void try_path(struct file_lookup *search, const char *format, ...)
{
	if (search->found)
		return;
	AUTO_FREE char *path = FORMATTED(format);
	if (search->root_fd >= 0)
		try_at(search, search->root_fd, path + strspn(path, "/"));
	if (!search->found)
		try_at(search, AT_FDCWD, path);
	if (search->found)
		search->found_path = TAKE(path);
}

static void try_build_id(struct file_lookup *search)
{
	struct build_id_text id = build_id_text(&search->build_id);
	if (search->build_id.size)
		try_path(search, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id.hex, id.hex + 2);
}

// With its last slash.
static char *folder_of(const char *path)
{
	return xstrndup(path, base_name(path) - path);
}

static void try_debuglink(struct file_lookup *search, struct span link, const char *path)
{
	struct reader r = reader_at(link, 0);
	const char *name = reader_string(&r);
	reader_skip(&r, (r.left - link.size) % sizeof(uint32_t));
	search->checksum = reader_u32(&r);
	if (r.overrun)
		return;
	search->has_checksum = true;
	AUTO_FREE char *folder = folder_of(path);
	try_path(search, "%s%s", folder, name);
	try_path(search, "%s.debug/%s", folder, name);
	try_path(search, DEBUG_ROOT "%s%s", folder, name);
	if (starts_with(folder, "/usr/")) // packaged for /lib or /bin, which now link into /usr
		try_path(search, DEBUG_ROOT "%s%s", folder + strlen("/usr"), name);
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path, int root_fd,
				 char **ret_path)
{
	struct file_lookup search = { .root_fd = root_fd, .build_id = file->build_id };
	try_build_id(&search);
	const struct elf_section *link = elf_file_section(file, ".gnu_debuglink");
	if (link && path)
		try_debuglink(&search, link->bytes, path);
	*ret_path = search.found_path;
	return search.found;
}

// Returns the supplement's path.
static const char *read_altlink(const struct elf_file *file, struct build_id *ret)
{
	const struct elf_section *link = elf_file_section(file, ".gnu_debugaltlink");
	*ret = (struct build_id){ 0 };
	if (!link)
		return "";
	struct reader r = reader_at(link->bytes, 0);
	const char *path = reader_string(&r);
	ret->size = r.overrun || r.left > BUILD_ID_MAX ? 0 : r.left;
	reader_copy(&r, ret->bytes, ret->size);
	return path;
}

struct build_id debug_file_supplement_id(const struct elf_file *file)
{
	struct build_id id;
	read_altlink(file, &id);
	return id;
}

static struct elf_file *find_supplement(const struct elf_file *file, const char *path, int root_fd)
{
	struct file_lookup search = { .root_fd = root_fd };
	const char *name = read_altlink(file, &search.build_id);
	if (!search.build_id.size)
		return NULL;
	AUTO_FREE char *folder = folder_of(path && name[0] != '/' ? path : "");
	try_path(&search, "%s%s", folder, name);
	try_build_id(&search);
	free(search.found_path);
	return search.found;
}

struct debug_search {
	struct job job; // first, so that a job can be cast to its search
	const struct elf_file *file;
	char *path;
	int root_fd; // borrowed by a search in the foreground, and otherwise owned until its end
	struct debug_files found;
};

static void find_files(struct debug_search *search)
{
	struct debug_files *found = &search->found;
	AUTO_FREE char *debug_path = NULL;
	if (!elf_file_section(search->file, ".debug_info"))
		found->debug =
			debug_file_find(search->file, search->path, search->root_fd, &debug_path);
	found->supplement = find_supplement(found->debug ?: search->file,
					    debug_path ?: search->path, search->root_fd);
}

static void find_in_background(struct job *job)
{
	struct debug_search *search = (struct debug_search *)job;
	find_files(search);
	fd_cleanup(&search->root_fd);
}

struct debug_search *debug_search_of_files(struct debug_files files)
{
	return xmemdup(&(struct debug_search){ .found = files }, sizeof(struct debug_search));
}

struct debug_search *debug_search_create(const struct elf_file *file, const char *path, int root_fd)
{
	static struct job_pool pool = JOB_POOL_INIT(MAX_THREADS);
	struct debug_search *search = xmalloc(sizeof(*search));
	*search = (struct debug_search){ .file = file, .path = path ? xstrdup(path) : NULL };
	search->root_fd = root_fd >= 0 ? fcntl(root_fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (search->root_fd < 0) {
		search->root_fd = root_fd;
		find_files(search);
		return search;
	}
	search->job.run = find_in_background;
	job_start(&pool, &search->job);
	return search;
}

struct debug_files debug_search_wait(struct debug_search *search)
{
	if (search->job.run)
		job_wait(&search->job);
	return search->found;
}

struct debug_files debug_search_peek(const struct debug_search *search)
{
	return !search->job.run || job_is_done(&search->job) ? search->found :
							       (struct debug_files){ 0 };
}

void debug_search_destroy(struct debug_search *search)
{
	struct debug_files found = debug_search_wait(search);
	elf_file_destroy(found.supplement);
	elf_file_destroy(found.debug);
	free(search->path);
	free(search);
}
