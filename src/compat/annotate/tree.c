#include "compat/annotate/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "view/annotate/folder.h"

static const char remedy[] = "give --output-directory another folder";

struct error *tree_init(struct tree *tree, const char *path)
{
	*tree = (struct tree){ -1, path };
	AUTO(error_cleanup) struct error *err = folder_open(path, &tree->fd);
	if (err && err->code == EINVAL)
		return error_create(EINVAL, remedy, "/ cannot be an archive");
	return err ? error_create(err->code, remedy, "%s", err->cause) : NULL;
}

void tree_deinit(struct tree *tree)
{
	fd_cleanup(&tree->fd);
}

// How many bytes a file has, if `bytes` starts with all of them. Otherwise -1.
static ssize_t size_of_prefix(int parent_fd, const char *name, struct span bytes)
{
	AUTO_CLOSE int fd = file_open_regular(parent_fd, name, O_NOFOLLOW);
	char chunk[KIB(16)];
	size_t done = 0;
	for (ssize_t size; (size = read(fd, chunk, sizeof(chunk))); done += size) {
		if (size < 0 || (size_t)size > bytes.size - done ||
		    memcmp(chunk, bytes.data + done, size) != 0)
			return -1;
	}
	return (ssize_t)done;
}

// Through a new file, so that a failure leaves the old one, and a hard link leads nowhere. Returns
// an errno value.
static int replace(int parent_fd, const char *name, const struct tree_file *file)
{
	AUTO_FREE char *temporary = xasprintf(".oparchive.%d", getpid());
	AUTO_CLOSE int fd = openat(parent_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   file->is_program ? 0700 : 0600);
	if (fd < 0)
		return errno;
	struct timespec then = { (time_t)(file->modified_ns / NS_PER_S),
				 (long)(file->modified_ns % NS_PER_S) };
	int code = -file_write_all(fd, file->bytes.data, file->bytes.size);
	if (!code && (futimens(fd, (struct timespec[]){ then, then }) < 0 ||
		      renameat(parent_fd, temporary, parent_fd, name) < 0))
		code = errno;
	if (code)
		unlinkat(parent_fd, temporary, 0);
	return code;
}

struct error *tree_add(const struct tree *tree, const char *path, const struct tree_file *file)
{
	AUTO_BUFFER struct buffer inside = { 0 };
	source_put_confined_path(&inside, path);
	const char *name = base_name(buffer_text(&inside));
	AUTO_CLOSE int parent = folder_open_parent(tree->fd, inside.data, 0700);
	int code = parent < 0 ? errno : 0;
	struct stat st;
	if (!code && fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		ssize_t size = size_of_prefix(parent, name, file->bytes);
		if (size < 0)
			return error_create(EEXIST, remedy,
					    "will not overwrite %s/%s, which is another file",
					    tree->name, inside.data);
		if ((size_t)size == file->bytes.size)
			return NULL;
	}
	code = code ?: replace(parent, name, file);
	return code ? error_create(code, remedy, "cannot write %s/%s: %m", tree->name,
				   inside.data) :
		      NULL;
}
