#include "cli/cli.h"

#include <sys/resource.h>

#include "base/escape.h"
#include "base/file.h"

static const char *line_start = "sonde: ";

void cli_set_prefix(const char *prefix)
{
	line_start = prefix;
}

static void say(const char *text, const char *remedy)
{
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_puts(&line, line_start);
	escape_text(&line, text);
	if (remedy)
		buffer_printf(&line, "; %s", remedy);
	buffer_putc(&line, '\n');
	file_write_all(STDERR_FILENO, line.data, line.size);
}

void cli_say(const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	say(text, NULL);
}

void cli_warn(const struct error *err)
{
	say(err->cause, err->remedy);
}

int cli_finish(struct error *err)
{
	if (!err)
		return EXIT_SUCCESS;
	cli_warn(err);
	error_destroy(err);
	return EXIT_FAILURE;
}

void cli_raise_file_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

bool cli_wants_colour(int fd)
{
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return isatty(fd) && !(refused && *refused) && terminal && !string_equal(terminal, "dumb");
}
