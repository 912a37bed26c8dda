#include "base/result_folder.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/inputs.h"
#include "base/path.h"
#include "base/string_set.h"
#include "base/temp_file.h"

struct pending {
	struct temp_file temp;
	int fd; // owned
	bool has_mode;
};

struct result_folder {
	int fd; // owned
	char *name;
	mode_t mode;
	struct string_set paths; // of the pending files, in their order
	VECTOR(struct pending) files;
	VECTOR(char *) made; // the paths of new folders, the outer ones first
};

static void note_missing_folders(struct result_folder *folder)
{
	for (const char *end = folder->name; *end;) {
		end = strchrnul(end + 1, '/');
		AUTO_FREE char *path = xstrndup(folder->name, end - folder->name);
		if (access(path, F_OK) < 0 && errno == ENOENT)
			vector_push(&folder->made, TAKE(path));
	}
}

struct error *result_folder_create(const char *path, mode_t mode, struct result_folder **ret)
{
	AUTO(result_folder_cleanup) struct result_folder *folder = xmalloc(sizeof(*folder));
	*folder = (struct result_folder){ -1, xstrdup(path), mode };
	note_missing_folders(folder);
	TRY(path_make_folder(path, mode, &folder->fd));
	struct stat st, root;
	if (fstat(folder->fd, &st) == 0 && stat("/", &root) == 0 && is_same_inode(&root, &st))
		return error_create(EINVAL, NULL, "copies in / would overwrite the sources");
	*ret = TAKE(folder);
	return NULL;
}

static void drop_pending(struct result_folder *folder)
{
	vector_for_each(file, &folder->files) {
		temp_file_deinit(&file->temp);
		close(file->fd);
	}
	vector_free(&folder->files);
	string_set_free(&folder->paths);
}

// A folder that is not empty stays.
static void remove_empty(const char *path)
{
	AUTO_CLOSE int parent = -1;
	error_destroy(path_open_parent(path, &parent));
	unlinkat(parent, base_name(path), AT_REMOVEDIR);
}

void result_folder_destroy(struct result_folder *folder)
{
	if (!folder)
		return;
	drop_pending(folder);
	for (size_t i = folder->made.count; i--;) {
		remove_empty(folder->made.items[i]);
		free(folder->made.items[i]);
	}
	vector_free(&folder->made);
	fd_cleanup(&folder->fd);
	free(folder->name);
	free(folder);
}

const char *result_folder_name(const struct result_folder *folder)
{
	return folder->name;
}

// Creates missing folders. Returns a descriptor or a negative errno.
static int open_parent(struct result_folder *folder, const char *path)
{
	AUTO_FREE char *names = xstrndup(path, base_name(path) - path);
	int fd = openat(folder->fd, ".", O_PATH | O_CLOEXEC), code = errno;
	for (char *rest = names, *name; fd >= 0 && *(name = strsep(&rest, "/"));) {
		AUTO_CLOSE int outer = fd;
		if (mkdirat(outer, name, folder->mode) == 0)
			vector_push(&folder->made, xasprintf("%s/%.*s", folder->name,
							     (int)(rest - 1 - names), path));
		else if (errno != EEXIST)
			return -errno;
		fd = openat(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		code = errno;
	}
	return fd < 0 ? -code : fd;
}

int result_folder_open(struct result_folder *folder, const char *path)
{
	uint32_t id = string_set_find(&folder->paths, path);
	if (id) {
		int fd = fcntl(folder->files.items[id - 1].fd, F_DUPFD_CLOEXEC, 0);
		return fd < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -errno : fd;
	}
	AUTO_CLOSE int parent = open_parent(folder, path);
	// result_folder_add() reports what is wrong with the folder.
	return parent < 0 ? -ENOENT : file_open_regular(parent, base_name(path), O_NOFOLLOW);
}

static struct error *cannot_write(const struct result_folder *folder, const char *path, int code)
{
	return error_create(code, NULL, "cannot write %s/%s: %m", folder->name, path);
}

static int fill(int fd, const struct result_entry *entry)
{
	struct timespec then = timespec_of(entry->modified_ns);
	int code = -file_write_all(fd, entry->bytes.data, entry->bytes.size);
	if (!code && entry->modified_ns && futimens(fd, (struct timespec[]){ then, then }) < 0)
		return errno;
	if (entry->mode)
		fchmod(fd, entry->mode);
	return code;
}

struct error *result_folder_add(struct result_folder *folder, const char *path,
				const struct result_entry *entry)
{
	// Each pending file takes two descriptors, so very many files go in several batches.
	if (folder->files.count >= (size_t)sysconf(_SC_OPEN_MAX) / 4 ||
	    string_set_find(&folder->paths, path))
		TRY(result_folder_commit(folder));
	AUTO_CLOSE int parent = open_parent(folder, path);
	struct pending file = { .has_mode = entry->mode };
	file.fd = parent < 0 ? parent : temp_file_init_at(&file.temp, parent);
	if (file.fd < 0)
		return cannot_write(folder, path, -file.fd);
	vector_push(&folder->files, file);
	string_set_add(&folder->paths, path);
	int code = fill(file.fd, entry);
	return code ? cannot_write(folder, path, code) : NULL;
}

struct error *result_folder_commit(struct result_folder *folder)
{
	for (size_t i = 0; i < folder->files.count; i++) {
		struct pending *file = &folder->files.items[i];
		const char *path = string_set_text(&folder->paths, i + 1), *name = base_name(path);
		AUTO_CLOSE int old_fd = file_open_regular(file->temp.dir_fd, name, O_NOFOLLOW);
		if (!file->has_mode)
			inputs_set_permissions(file->fd, old_fd);
		int result = temp_file_rename(&file->temp, file->fd, file->temp.dir_fd, name,
					      old_fd >= 0);
		if (result < 0)
			return cannot_write(folder, path, -result);
	}
	drop_pending(folder);
	return NULL;
}
