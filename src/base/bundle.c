#include "base/bundle.h"

#include "base/util.h"

const char *bundle_launcher(void)
{
	return secure_getenv(BUNDLE_LAUNCHER);
}

char **bundle_caller_environment(void)
{
	if (!bundle_launcher())
		return environ;
	char **callers = environ;
	while (!starts_with(*callers++, BUNDLE_LAUNCHER "="))
		;
	// The loader has read its variables by now, so the prefix can go.
	for (char **variable = callers; *variable; variable++) {
		if (starts_with(*variable, BUNDLE_HIDDEN))
			*variable += strlen(BUNDLE_HIDDEN);
	}
	return callers;
}
