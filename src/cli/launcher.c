// The tarball's bin/sonde: a static program that starts the real one, as base/bundle.h describes.
// A program's own loader must have an absolute path, and a script would need a shell.
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/bundle.h"
#include "base/util.h"

#define EXIT_CANNOT_RUN 126

// Of two variables with the same name the first counts, so these override the caller's.
static const struct {
	const char *setting, *folder;
} own_variables[] = {
	{ "LOCPATH=", "/locale" },
	{ "TERMINFO_DIRS=", "/terminfo" },
};

static void *must_have(void *memory)
{
	if (!memory)
		err(EXIT_CANNOT_RUN, "cannot start");
	return memory;
}

static char *join(const char *first, const char *second)
{
	char *joined;
	return must_have(asprintf(&joined, "%s%s", first, second) < 0 ? NULL : joined);
}

static size_t count(char *const *words)
{
	size_t total = 0;
	while (words[total])
		total++;
	return total;
}

static char **environment_for(const char *launcher, const char *home)
{
	char **variables =
		must_have(calloc(ARRAY_LEN(own_variables) + count(environ) + 2, sizeof(char *)));
	char **next = variables;
	array_for_each(own, own_variables)
		*next++ = join(own->setting, join(home, own->folder));
	*next++ = join(BUNDLE_LAUNCHER "=", launcher);
	// Hide LD_PRELOAD and its like from sonde: they are meant for the target's C library.
	for (char **given = environ; *given; given++)
		*next++ = starts_with(*given, "LD_") ? join(BUNDLE_HIDDEN, *given) : *given;
	return variables;
}

int main(int argc, char **argv)
{
	// Unlike /proc/self/exe, this works without /proc.
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes an address as a number
	const char *called = (const char *)getauxval(AT_EXECFN);
	const char *launcher = realpath(called, NULL);
	if (!launcher || argc < 1)
		err(EXIT_CANNOT_RUN, "cannot tell where %s is", called);
	const char *home = join(dirname(dirname(join(launcher, ""))), "/lib/sonde");

	// The loader's file is named sonde, because that becomes the name of the process.
	// $ORIGIN works even if the folder's name holds one of the search path's separators.
	const char *loading[] = {
		join(home, "/sonde"),	"--library-path", "$ORIGIN", "--argv0", argv[0],
		join(home, "/program"),
	};
	char **words = must_have(calloc(ARRAY_LEN(loading) + argc, sizeof(char *)));
	memcpy(words, loading, sizeof(loading));
	memcpy(words + ARRAY_LEN(loading), argv + 1, (argc - 1) * sizeof(char *));
	execve(words[0], words, environment_for(launcher, home));
	err(EXIT_CANNOT_RUN, "keep bin/ and lib/ together, and link to %s: cannot run %s", launcher,
	    words[0]);
}
