#include "record/tasks/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/resource_limits.h"
#include "target/procfs/mapped_file.h"
#include "target/procfs/memory.h"

// Enough for the tools of a build to stay open from one run to the next.
#define SWEEP_SLACK 256

// One attempt to get at the file behind a mapping.
struct binary_search {
	struct binary_set *set;
	pid_t pid;
	const struct target_mapping *mapping;
	const char *path;
	uint64_t mapped_ns; // by the real-time clock

	struct binary *found;
	bool is_data; // the file is not ELF: a JIT compiler keeps its code there
	bool was_rewritten; // since it was mapped, so the mapping holds other code by now
	struct error *failure; // why the file was found but could not be used
};

static struct binary *binary_create(struct binary_set *set, enum capture_image_kind kind,
				    const char *path, struct image *image)
{
	struct binary *binary = xmalloc(sizeof(*binary));
	*binary = (struct binary){ .kind = kind, .path = xstrdup(path), .image = image };
	if (image)
		binary->build_id = *image_build_id(image);
	if (image && image_arch(image) && image_arch(image) == binary_set_arch(set))
		binary->table = unwind_table_create(image);
	if (binary->table)
		binary->runtime = runtime_file_create(image);
	if (set->past && binary->runtime && !binary->runtime->ops->suits_imports)
		runtime_file_destroy(TAKE(binary->runtime));
	vector_push(&set->all, binary);
	return binary;
}

void binary_set_init(struct binary_set *set, struct notes *notes)
{
	*set = (struct binary_set){ .notes = notes };
	set->kernel = binary_create(set, CAPTURE_IMAGE_KERNEL, "[kernel]", NULL);
	set->unknown = binary_create(set, CAPTURE_IMAGE_ANONYMOUS, "[unknown]", NULL);
}

static void binary_destroy(struct binary *binary)
{
	runtime_file_destroy(binary->runtime);
	unwind_table_destroy(binary->table);
	image_destroy(binary->image);
	free(binary->warning);
	free(binary->path);
	free(binary);
}

void binary_set_deinit(struct binary_set *set)
{
	vector_for_each(item, &set->all)
		binary_destroy(*item);
	vector_free(&set->all);
	vector_free(&set->by_key);
	string_set_free(&set->keys);
}

// Keys can outgrow binaries: a file of generated code has a key and no binary.
bool binary_set_has_grown(const struct binary_set *set)
{
	return set->all.count + set->by_key.count >
	       set->kept_by_sweep + set->kept_by_sweep / 4 + SWEEP_SLACK;
}

static bool is_needed(const struct binary_set *set, const struct binary *binary)
{
	return binary->id || binary->is_mapped || binary == set->kernel || binary == set->unknown;
}

void binary_set_sweep(struct binary_set *set)
{
	AUTO(string_set_free) struct string_set old_keys = set->keys;
	set->keys = (struct string_set){ 0 };
	for (uint32_t id = 1; id < set->by_key.count; id++) {
		struct binary *binary = TAKE(set->by_key.items[id]);
		if (binary && is_needed(set, binary))
			set->by_key
				.items[string_set_add(&set->keys, string_set_text(&old_keys, id))] =
				binary;
	}
	set->by_key.count = MIN(set->by_key.count, set->keys.strings.count + 1);

	size_t kept = 0;
	vector_for_each(item, &set->all) {
		if (!is_needed(set, *item)) {
			binary_destroy(*item);
			continue;
		}
		(*item)->is_mapped = false;
		set->all.items[kept++] = *item;
	}
	set->all.count = kept;
	set->kept_by_sweep = kept + set->by_key.count;
}

// Where the binary with this key is kept. The pointer lasts until the next call.
static PRINTF(2) struct binary **slot_for(struct binary_set *set, const char *format, ...)
{
	AUTO_FREE char *key = FORMATTED(format);
	return vector_slot(&set->by_key, string_set_add(&set->keys, key));
}

// The path counts too: copies of one build differ in their symbols and in what users call them.
static struct binary **slot_for_mapping(const struct binary_search *search)
{
	const struct target_mapping *m = search->mapping;
	return slot_for(search->set, "mapping %s %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
			build_id_text(&m->build_id).hex, m->device, m->inode, m->generation,
			search->path);
}

// Takes ownership of the image. Returns false if its build id is not that of the mapping.
static bool accept_image(struct binary_search *search, struct image *image)
{
	const struct build_id *wanted = &search->mapping->build_id;
	if (wanted->size && !build_id_equal(wanted, image_build_id(image))) {
		image_destroy(image);
		return false;
	}
	search->found = binary_create(search->set, CAPTURE_IMAGE_FILE, search->path, image);
	return true;
}

static bool open_image(struct binary_search *search, int fd)
{
	char magic[SELFMAG];
	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0) {
		close(fd);
		return search->is_data = !search->mapping->build_id.size;
	}
	AUTO_CLOSE int root_fd = proc_open(search->pid, "root", O_PATH | O_DIRECTORY);
	struct image *image;
	struct error *err = image_open(fd, search->path, MAX(root_fd, -1), &image);
	if (!err)
		return accept_image(search, image);
	error_destroy(search->failure);
	search->failure = err;
	return false;
}

// Without a build id, only the modification time shows whether a file was rewritten in place.
static bool accept_file(void *context, int file)
{
	struct binary_search *search = context;
	AUTO_CLOSE int fd = file;
	struct stat st;
	if (search->mapping->build_id.size)
		return open_image(search, take_fd(&fd));
	if (fstat(fd, &st) < 0)
		return false;

	uint64_t changed_ns = timespec_ns(st.st_mtim);
	struct binary **slot = slot_for(search->set, "file %lx %lx %lx %" PRIx64 " %s", st.st_dev,
					st.st_ino, st.st_size, changed_ns, search->path);
	if (changed_ns > search->mapped_ns && changed_ns <= clock_ns(CLOCK_REALTIME)) {
		char magic[SELFMAG];
		search->was_rewritten = true;
		return search->is_data = pread(fd, magic, SELFMAG, 0) == SELFMAG &&
					 memcmp(magic, ELFMAG, SELFMAG) != 0;
	}
	if (*slot && !image_overwritten((*slot)->image)) {
		search->found = *slot;
		return true;
	}
	bool opened = open_image(search, take_fd(&fd));
	*slot = search->found;
	return opened;
}

static size_t read_process(void *context, uint64_t address, void *out, size_t size)
{
	return target_read(((struct binary_search *)context)->pid, address, out, size);
}

static void read_from_process(struct binary_search *search)
{
	uint64_t header;
	char magic[SELFMAG];
	if (!mapped_file_header(search->pid, search->mapping, &header))
		return;
	if (!header || (read_process(search, header, magic, SELFMAG) == SELFMAG &&
			memcmp(magic, ELFMAG, SELFMAG) != 0)) {
		search->is_data = !search->mapping->build_id.size;
		return;
	}
	struct image *image;
	AUTO(error_cleanup)
	struct error *err = image_from_process(read_process, search, header, search->path, &image);
	if (!err)
		accept_image(search, image);
}

static char *describe_failure(const struct binary_search *search, bool has_image)
{
	const char *effect = has_image ? "only its exported functions are named" :
					 "its code has no names, and stacks may end there";
	if (search->failure)
		return xasprintf("%s, so %s; %s", search->failure->cause, effect,
				 search->failure->remedy ?: "rebuild or reinstall it");
	if (limit_last_errno())
		return xasprintf("%s could not be read, so %s; %s", search->path, effect,
				 limit_remedy(limit_last_errno()));
	return xasprintf("%s was deleted, replaced or unreadable, so %s; "
			 "keep it in place and readable while recording",
			 search->path, effect);
}

static struct binary *file_binary(struct binary_search *search, struct binary *known)
{
	if (mapped_file_find(search->pid, search->mapping, accept_file, search))
		return search->found;
	// Reuse the known file, since the process may have ended and left no path into its
	// container. This is only the fallback, because overlayfs keeps the inode number of a file
	// that it copies up.
	if (known && known->image && search->mapping->inode && !search->was_rewritten &&
	    image_pins_file(known->image) && !image_overwritten(known->image))
		return known;
	// An earlier copy from memory will do, unless the inode holds another program by now.
	if (known && known->image && known->warning && !search->was_rewritten)
		return known;

	if (!search->was_rewritten)
		read_from_process(search);
	if (search->is_data)
		return NULL;
	struct binary *binary = search->found;
	if (!binary && known && !known->image)
		return known;
	if (!binary) {
		binary = binary_create(search->set, CAPTURE_IMAGE_FILE, search->path, NULL);
		binary->build_id = search->mapping->build_id;
	}
	binary->warning = describe_failure(search, binary->image);
	return binary;
}

static struct image *copy_vdso(pid_t pid, const struct target_mapping *mapping)
{
	void *bytes = xmalloc(mapping->size);
	size_t size = target_read(pid, mapping->start, bytes, mapping->size);
	struct image *image = NULL;
	error_destroy(image_from_bytes(bytes, size, mapping->path, &image));
	return image;
}

// All 64-bit processes have the same vDSO as sonde. A 32-bit one has another, below 4 GiB.
static struct binary *vdso_binary(struct binary_set *set, pid_t pid,
				  const struct target_mapping *mapping)
{
	bool is_native = mapping->start > UINT32_MAX;
	struct binary **slot = slot_for(set, "vdso %d", is_native);
	if (!*slot)
		*slot = binary_create(set, CAPTURE_IMAGE_FILE, mapping->path,
				      is_native ? image_of_vdso() : copy_vdso(pid, mapping));
	return *slot;
}

static bool is_anonymous(const char *path)
{
	return path[0] != '/' || starts_with(path, "//anon") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/SYSV") || starts_with(path, "/anon_hugepage");
}

static struct binary *past_binary(const struct binary_search *search)
{
	const struct past_recording *past = search->set->past;
	struct binary **slot = slot_for_mapping(search);
	// Without a build id, an inode that had the wrong contents once may have the right ones
	// later.
	if (*slot && ((*slot)->image || search->mapping->build_id.size))
		return *slot;
	struct image *image = past->find_image(past->context, search->mapping, search->mapped_ns);
	if (!image && *slot)
		return *slot;
	*slot = binary_create(search->set, CAPTURE_IMAGE_FILE, search->path, image);
	if (!image)
		(*slot)->build_id = search->mapping->build_id;
	return *slot;
}

struct binary *binary_for_mapping(struct binary_set *set, pid_t pid,
				  const struct target_mapping *mapping, uint64_t realtime_ns)
{
	bool is_vdso = string_equal(mapping->path, "[vdso]");
	if (is_vdso && !set->past)
		return vdso_binary(set, pid, mapping);
	if (!is_vdso && is_anonymous(mapping->path))
		return NULL;
	AUTO_FREE char *path = proc_plain_path(mapping->path);
	struct binary_search search = {
		.set = set,
		.pid = pid,
		.mapping = mapping,
		.path = path,
		.mapped_ns = realtime_ns,
	};
	if (set->past)
		return past_binary(&search);
	struct binary *known = *slot_for_mapping(&search);
	if (known && known->image && mapping->build_id.size && !image_overwritten(known->image))
		return known;
	struct binary *binary = file_binary(&search, known);
	error_destroy(search.failure);
	return *slot_for_mapping(&search) = binary;
}

uint32_t binary_define(struct binary_set *set, struct binary *binary)
{
	if (binary->warning)
		notes_add_file(set->notes, "%s", binary->warning);
	if (binary->runtime && binary->runtime->refusal)
		notes_add_file(set->notes, "%s has only native frames: %s", binary->path,
			       binary->runtime->refusal);
	struct capture_image image = { binary->kind, binary->path, binary->build_id };
	// The checksum identifies the file that really ran, which an import cannot be sure to have.
	if (binary->image && !binary->build_id.size && !set->past)
		image.checksum = image_checksum(binary->image);
	return binary->id = CAPTURE_WRITE(set->notes->writer, CAPTURE_IMAGE, .image = image);
}
