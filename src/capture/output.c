#include "capture/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "capture/reader.h"

#define OLD ".old"

static struct error *advise(struct error *err)
{
	if (err && err->code == ENOENT)
		return error_advise(err, "create the directory, or write elsewhere with -o FILE");
	if (err && err->code == EISDIR)
		return error_advise(err, "give -o the name of a file");
	return error_advise(err, "write elsewhere with -o FILE");
}

static struct error *cannot_create(int code, const char *path)
{
	return advise(error_cannot_write(code, path));
}

static struct error *open_stream(struct capture_output *output, const char *path)
{
	if (string_equal(path, "-")) {
		output->name = "standard output";
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		if (output->fd < 0)
			return cannot_create(errno, output->name);
	} else {
		TRY(advise(path_open_to_write(path, &output->fd)));
	}
	if (isatty(output->fd))
		return error_create(ENOTTY, "pipe it to `sonde report -`, or use -o FILE",
				    "a capture is binary, and %s is a terminal", output->name);
	return NULL;
}

// /dev/stdout and /dev/fd/N are links to what the shell opened, even where that is a regular file.
static bool is_stream(const char *path)
{
	struct stat st;
	return string_equal(path, "-") || starts_with(path, "/dev/std") ||
	       starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/") ||
	       (stat(path, &st) == 0 && !S_ISREG(st.st_mode));
}

static bool is_empty_file(const char *path)
{
	struct stat st;
	return lstat(path, &st) == 0 && S_ISREG(st.st_mode) && !st.st_size;
}

// The file at `path` will be renamed to PATH.old. This refuses to lose a capture that way to a file
// that is no capture.
static struct error *check_old(int dir_fd, const char *path)
{
	AUTO_FREE char *old = xasprintf("%s" OLD, path);
	AUTO(name_lock_cleanup) struct name_lock *lock = NULL;
	TRY(name_lock_create(dir_fd, base_name(old), old, &lock));
	if (!capture_is_at(old) || capture_is_at(path) || is_empty_file(path))
		return NULL;
	return error_create(EEXIST, "move one of them away, or write elsewhere",
			    "%s is not a capture, and to keep it would overwrite the capture %s",
			    path, old);
}

struct error *capture_output_init(struct capture_output *output, const char *path)
{
	*output = (struct capture_output){ .fd = -1, .name = path };
	if (!*path)
		return error_create(EINVAL, "give -o the name of a file",
				    "the output's name is empty");
	if (is_stream(path))
		return open_stream(output, path);
	// Renaming needs no right to the file, but a read-only file is not meant to be replaced.
	if (access(path, W_OK) < 0 && errno != ENOENT)
		return cannot_create(errno, path);
	TRY(advise(temp_file_init(&output->temp, path, &output->fd)));
	TRY(name_lock_create(output->temp.dir_fd, base_name(path), path, &output->lock));
	if (name_lock_is_taken(output->lock))
		TRY(check_old(output->temp.dir_fd, path));
	output->path = path;
	return NULL;
}

struct error *capture_output_commit(struct capture_output *output)
{
	if (!*output->temp.name)
		return NULL;
	TRY(name_lock_transfer(output->lock, &output->temp, output->fd));
	// An empty file, as mktemp makes, must not replace an earlier capture in PATH.old.
	const char *suffix = is_empty_file(output->path) ? NULL : OLD;
	TRY(advise(temp_file_commit(&output->temp, output->fd, output->path, suffix)));
	name_lock_destroy(TAKE(output->lock));
	return NULL;
}

struct error *capture_output_ensure_saved(struct capture_output *output)
{
	struct stat ours, named;
	if (!output->path || fstat(output->fd, &ours) < 0 ||
	    (stat(output->path, &named) == 0 && is_same_inode(&named, &ours)))
		return NULL;
	AUTO_FREE char *folder =
		xasprintf("%.*s.", (int)(base_name(output->path) - output->path), output->path);
	AUTO_CLOSE int dir_fd = -1;
	TRY(advise(path_make_folder(folder, 0777, &dir_fd)));
	AUTO(capture_output_deinit) struct capture_output again;
	TRY(capture_output_init(&again, output->path));
	int code = -file_copy_start(again.fd, output->fd, ours.st_size);
	if (code)
		return cannot_create(code, output->path);
	TRY(capture_output_commit(&again));
	dup3(again.fd, output->fd, O_CLOEXEC); // for its lock
	return NULL;
}

void capture_output_deinit(struct capture_output *output)
{
	temp_file_deinit(&output->temp);
	name_lock_destroy(TAKE(output->lock));
	fd_cleanup(&output->fd);
}
