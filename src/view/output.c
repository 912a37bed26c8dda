#include "view/output.h"

#include "base/file.h"

static void write_out(struct output *out)
{
	if (!out->failure)
		out->failure = -file_write_all(out->fd, out->text.data, out->text.size);
	out->text.size = 0;
}

bool output_drain(struct output *out)
{
	if (out->text.size >= KIB(64))
		write_out(out);
	return !out->failure;
}

struct error *output_flush(struct output *out)
{
	write_out(out);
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
