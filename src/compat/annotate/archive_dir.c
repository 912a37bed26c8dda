#include "compat/annotate/archive_dir.h"

#include "profile/functions.h"

static const char remedy[] = "give --output-directory another folder";

struct error *archive_dir_create(const char *path, struct result_folder **ret)
{
	AUTO(error_cleanup) struct error *err = result_folder_create(path, 0700, ret);
	if (err && err->code == EINVAL)
		return error_create(EINVAL, remedy, "/ cannot be an archive");
	return err ? error_create(err->code, remedy, "%s", err->cause) : NULL;
}

int archive_dir_open(struct result_folder *folder, const char *path)
{
	AUTO_BUFFER struct buffer inside = { 0 };
	source_put_confined_path(&inside, path);
	return result_folder_open(folder, buffer_text(&inside));
}

// The file's size, if its contents are a prefix of `bytes`. Otherwise -1.
static ssize_t size_of_prefix(int fd, struct span bytes)
{
	char chunk[KIB(16)];
	size_t done = 0;
	for (ssize_t size; (size = read(fd, chunk, sizeof(chunk))); done += size) {
		if (size < 0 || (size_t)size > bytes.size - done ||
		    memcmp(chunk, bytes.data + done, size) != 0)
			return -1;
	}
	return (ssize_t)done;
}

struct error *archive_dir_add(struct result_folder *folder, const char *path,
			      const struct archive_file *file)
{
	AUTO_BUFFER struct buffer inside = { 0 };
	source_put_confined_path(&inside, path);
	AUTO_CLOSE int old_fd = result_folder_open(folder, buffer_text(&inside));
	if (old_fd != -ENOENT) {
		ssize_t size = size_of_prefix(old_fd, file->bytes);
		if (size < 0 && !file->includes_earlier)
			return error_create(EEXIST, remedy,
					    "will not overwrite %s/%s, which is another file",
					    result_folder_name(folder), inside.data);
		if ((size_t)size == file->bytes.size)
			return NULL;
	}
	struct result_entry entry = { file->bytes, file->is_program ? 0700 : 0600,
				      file->modified_ns };
	return error_advise(result_folder_add(folder, inside.data, &entry), remedy);
}

struct error *archive_dir_commit(struct result_folder *folder)
{
	return error_advise(result_folder_commit(folder), remedy);
}
