#include "view/output.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"

// The whole lines that a pipe takes in one piece, or else the first line.
static size_t piece_size(const char *text, size_t size)
{
	size_t piece = MIN(size, PIPE_BUF);
	while (piece && text[piece - 1] != '\n')
		piece--;
	while (piece < size && (!piece || text[piece - 1] != '\n'))
		piece++;
	return piece;
}

bool output_is_terminal(const struct output *out)
{
	if (!out->is_file)
		return isatty(out->fd);
	struct stat st;
	if (stat(out->name, &st) < 0 || !S_ISCHR(st.st_mode))
		return false;
	AUTO_CLOSE int fd = -1;
	error_destroy(path_open_to_write(out->name, O_NONBLOCK, &fd));
	return isatty(fd);
}

bool output_push(struct output *out)
{
	if (out->is_file && out->fd < 0 && !out->failure) {
		out->refusal = path_open_to_write(out->name, O_CREAT | O_TRUNC, &out->fd);
		out->failure = out->refusal ? out->refusal->code : 0;
	}
	for (size_t done = 0, size; done < out->text.size && !out->failure; done += size) {
		size = out->text.size - done;
		if (out->is_shared_pipe)
			size = piece_size(out->text.data + done, size);
		out->failure = -file_write_all(out->fd, out->text.data + done, size);
	}
	out->text.size = 0;
	return !out->failure;
}

bool output_drain(struct output *out)
{
	if (out->text.size >= KIB(64) && !out->is_kept)
		output_push(out);
	return !out->failure;
}

void output_abandon(struct output *out)
{
	buffer_free(&out->text);
	error_destroy(TAKE(out->refusal));
	if (out->is_file && out->fd >= 0) {
		close(out->fd);
		out->fd = -1;
	}
}

struct error *output_flush(struct output *out)
{
	output_push(out);
	AUTO(error_cleanup) struct error *refusal = TAKE(out->refusal);
	output_abandon(out);
	if (refusal && refusal->remedy)
		return TAKE(refusal);
	if (!out->failure || out->failure == EPIPE)
		return NULL;
	const char *remedy = out->is_file ? "give -o another file" : "send the output elsewhere";
	if (out->failure == ENOSPC || out->failure == EDQUOT)
		remedy = "free some space, or send the output elsewhere";
	return error_create(out->failure, remedy, "cannot write %s: %m", out->name);
}
