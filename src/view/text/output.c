#include "view/text/output.h"

#include <limits.h>

#include "base/file.h"
#include "capture/reader.h"

// The size of the whole lines that fit in one atomic write to a pipe, or else of the first line.
static size_t atomic_size(const char *text, size_t size)
{
	size_t piece = MIN(size, PIPE_BUF);
	while (piece && text[piece - 1] != '\n')
		piece--;
	while (piece < size && (!piece || text[piece - 1] != '\n'))
		piece++;
	return piece;
}

static const char *remedy_for(const struct output *out, int code)
{
	if (code == ENOSPC || code == EDQUOT)
		return "free some space, or send the output elsewhere";
	return out->file ? "give -o another file" : "send the output elsewhere";
}

struct error *output_open(const char *path, struct output *ret)
{
	if (capture_is_at(path))
		return error_create(EEXIST, "name another file, or remove this one first",
				    "will not overwrite the capture %s", path);
	struct result_file *file;
	TRY(error_advise(result_file_create(path, &file), "give -o another file"));
	*ret = (struct output){ result_file_descriptor(file), path, .file = file };
	return NULL;
}

bool output_is_terminal(const struct output *out)
{
	return isatty(out->fd);
}

bool output_push(struct output *out)
{
	for (size_t done = 0, size; done < out->text.size && !out->failure; done += size) {
		size = out->text.size - done;
		if (out->is_shared_pipe)
			size = atomic_size(out->text.data + done, size);
		out->failure = -file_write_all(out->fd, out->text.data + done, size);
	}
	out->text.size = 0;
	return !out->failure;
}

static bool commit(struct output *out, bool will_grow)
{
	if (output_push(out) && out->file) {
		out->commit_error = result_file_commit(out->file, will_grow);
		out->failure = out->commit_error ? out->commit_error->code : 0;
	}
	return !out->failure;
}

bool output_publish(struct output *out)
{
	return commit(out, true);
}

void output_abandon(struct output *out)
{
	buffer_free(&out->text);
	error_destroy(TAKE(out->commit_error));
	if (out->file)
		out->fd = -1;
	result_file_destroy(TAKE(out->file));
}

struct error *output_flush(struct output *out)
{
	bool is_done = commit(out, false) || out->failure == EPIPE;
	struct error *err = TAKE(out->commit_error);
	if (!is_done && !err)
		err = error_cannot_write(out->failure, out->name);
	error_advise(err, remedy_for(out, out->failure));
	output_abandon(out);
	return err;
}
