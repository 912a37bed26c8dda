#include "base/error.h"

const char *limit_remedy(int code)
{
	return code == EMFILE ? "raise the limit on open files with `ulimit -n`" :
	       code == ENOMEM ? OUT_OF_MEMORY_REMEDY :
	       code == EFBIG  ? "raise the file size limit (`ulimit -f`)" :
				NULL;
}

struct error *error_create(int code, const char *remedy, const char *format, ...)
{
	struct error *err = xmalloc(sizeof(*err));
	if (strstr(format, "%m") && !(remedy && strstr(remedy, "ulimit")))
		remedy = limit_remedy(code) ?: remedy;
	errno = code;
	*err = (struct error){ .code = code, .cause = FORMATTED(format), .remedy = remedy };
	return err;
}

struct error *error_cannot_write(int code, const char *path)
{
	return error_create(code, NULL, "cannot write %s: %m", path);
}

void error_destroy(struct error *err)
{
	if (!err)
		return;
	free(err->cause);
	free(err);
}

struct error *error_advise(struct error *err, const char *remedy)
{
	if (err && !err->remedy)
		err->remedy = remedy;
	return err;
}

char *error_text(const struct error *err)
{
	return xasprintf("%s%s%s", err->cause, err->remedy ? "; " : "", err->remedy ?: "");
}
