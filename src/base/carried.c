#include "base/carried.h"

#include "base/util.h"

const char *carried_launcher(void)
{
	return secure_getenv(CARRIED_BY);
}

char **carried_caller_environment(void)
{
	if (!carried_launcher())
		return environ;
	char **callers = environ;
	while (!starts_with(*callers++, CARRIED_BY "="))
		;
	// The loader has read its variables by now, so the prefix can go.
	for (char **variable = callers; *variable; variable++) {
		if (starts_with(*variable, CARRIED_HIDDEN))
			*variable += strlen(CARRIED_HIDDEN);
	}
	return callers;
}
