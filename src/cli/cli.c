#include "cli/cli.h"

#include "base/escape.h"
#include "base/file.h"
#include "run/run.h"
#include "view/status/status_line.h"
#include "view/text/text.h"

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

static void show_progress(const struct recording *recording)
{
	static struct status_line line;
	if (!recording)
		return status_line_hide(&line);
	const struct recorder *recorder = recording->recorder;
	status_line_show(&line,
			 (struct status_figures){ recorder_now_ns(recorder), recorder->samples,
						  recorder->truncated, recorder->lost,
						  capture_writer_size(recording->writer) });
}

static void explain_downloads(uint64_t limit_ns)
{
	cli_say("waiting up to %s for debug information; Ctrl-C goes on without it",
		phrase_duration(limit_ns).text);
}

const struct run_reporter cli_reporter = { cli_say, cli_warn, show_progress, explain_downloads };

int cli_run(struct run *run, const struct run_hooks *hooks)
{
	struct run_outcome outcome = run_execute(run, hooks, &cli_reporter);
	return outcome.command_status ?: outcome.has_failed;
}

bool cli_wants_colour(int fd)
{
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return isatty(fd) && !(refused && *refused) && terminal && !string_equal(terminal, "dumb");
}
