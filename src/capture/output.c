#include "capture/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"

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
	return advise(error_create(code, NULL, "cannot write %s: %m", path));
}

static struct error *open_stream(struct capture_output *output, const char *path)
{
	if (string_equal(path, "-")) {
		output->name = "standard output";
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		if (output->fd < 0)
			return cannot_create(errno, output->name);
	} else {
		TRY(advise(path_open_to_write(path, 0, &output->fd)));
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
	TRY(advise(draft_init(&output->draft, path, &output->fd)));
	output->path = path;
	return NULL;
}

struct error *capture_output_commit(struct capture_output *output)
{
	if (!*output->draft.name)
		return NULL;
	return advise(draft_commit(&output->draft, output->fd, output->path, ".old"));
}

void capture_output_deinit(struct capture_output *output)
{
	draft_deinit(&output->draft);
	fd_cleanup(&output->fd);
}
