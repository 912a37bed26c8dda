#include "base/error.h"

struct error *error_create(int code, const char *remedy, const char *format, ...)
{
	struct error *err = xmalloc(sizeof(*err));
	va_list args;
	va_start(args, format);
	errno = code;
	*err = (struct error){ .code = code, .cause = xvasprintf(format, args), .remedy = remedy };
	va_end(args);
	return err;
}

void error_destroy(struct error *err)
{
	if (!err)
		return;
	free(err->cause);
	free(err);
}

char *error_text(const struct error *err)
{
	return xasprintf("%s%s%s", err->cause, err->remedy ? "; " : "", err->remedy ?: "");
}
