#include "base/error.h"

#include "base/shortage.h"

struct error *error_create(int code, const char *remedy, const char *format, ...)
{
	struct error *err = xmalloc(sizeof(*err));
	if (strstr(format, "%m") && !(remedy && strstr(remedy, "ulimit")))
		remedy = shortage_remedy(code) ?: remedy;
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
