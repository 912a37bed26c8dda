#include "view/output.h"

#include <limits.h>

#include "base/file.h"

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

bool output_push(struct output *out)
{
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
	if (out->text.size >= KIB(64))
		output_push(out);
	return !out->failure;
}

struct error *output_flush(struct output *out)
{
	output_push(out);
	buffer_free(&out->text);
	if (!out->failure || out->failure == EPIPE)
		return NULL;
	const char *remedy = "send the output elsewhere";
	if (out->failure == ENOSPC || out->failure == EDQUOT)
		remedy = "free some space, or send the output elsewhere";
	else if (out->failure == EFBIG)
		remedy = "raise the file size limit (`ulimit -f`)";
	return error_create(out->failure, remedy, "cannot write %s: %m", out->name);
}
