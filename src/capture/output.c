#include "capture/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static struct error *cannot_create(int code, const char *path)
{
	const char *remedy = "write elsewhere with -o FILE";
	if (code == ENOENT)
		remedy = "create the directory, or write elsewhere with -o FILE";
	else if (code == EISDIR)
		remedy = "give -o the name of a file";
	return error_create(code, remedy, "cannot write %s: %m", path);
}

static struct error *open_stream(struct capture_output *output, const char *path)
{
	if (string_equal(path, "-")) {
		output->name = "standard output";
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else {
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	}
	if (output->fd < 0)
		return cannot_create(errno, output->name);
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

	AUTO_FREE char *temporary =
		xasprintf("%.*s.sonde-XXXXXX", (int)(base_name(path) - path), path);
	output->fd = mkostemp(temporary, O_CLOEXEC);
	if (output->fd < 0)
		return cannot_create(errno, path);
	output->path = path;
	output->temporary = TAKE(temporary);
	return NULL;
}

struct error *capture_output_commit(struct capture_output *output)
{
	if (!output->temporary)
		return NULL;
	AUTO_FREE char *old = xasprintf("%s.old", output->path);
	if (rename(output->path, old) < 0 && errno != ENOENT)
		return error_create(errno, "move it away, or write elsewhere with -o FILE",
				    "cannot keep the existing %s as %s: %m", output->path, old);
	if (rename(output->temporary, output->path) < 0)
		return cannot_create(errno, output->path);
	free(TAKE(output->temporary));
	return NULL;
}

void capture_output_deinit(struct capture_output *output)
{
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	fd_cleanup(&output->fd);
}
