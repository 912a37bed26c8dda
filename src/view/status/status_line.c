#include "view/status/status_line.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/tty.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"
#define GO_TO_ROW "\033[%u;1H"
#define SCROLL_ROWS_TO "\033[1;%ur"
#define SCROLL_ALL_ROWS "\033[r"
// Down and up again, which scrolls if the cursor is in the last row.
#define FREE_LAST_ROW "\033D\033[A"

static bool terminal_is_free(void)
{
	const char *term = getenv("TERM");
	if (!isatty(STDERR_FILENO) || (term && string_equal(term, "dumb")))
		return false;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return !tty_is_raw(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp());
}

static struct winsize terminal_size(void)
{
	struct winsize size = { 0 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	return size;
}

void status_line_show(struct status_line *status, struct status_figures figures)
{
	struct winsize size = terminal_size();
	bool is_free = terminal_is_free();
	unsigned rows = size.ws_row > 2 ? size.ws_row : 0;
	if (!is_free || rows != status->rows)
		status_line_hide(status);
	if (!is_free)
		return;

	AUTO_FREE char *text =
		xasprintf("sonde: %.1f s, %" PRIu64 " samples, %" PRIu64 " truncated, %" PRIu64
			  " lost, %" PRIu64 " KiB; Ctrl-C stops",
			  (double)figures.elapsed_ns / NS_PER_S, figures.samples, figures.truncated,
			  figures.lost, figures.bytes >> 10);
	int width = size.ws_col ? size.ws_col - 1 : 79;

	AUTO_BUFFER struct buffer out = { 0 };
	if (rows && !status->shown)
		buffer_printf(&out, FREE_LAST_ROW SAVE_CURSOR SCROLL_ROWS_TO RESTORE_CURSOR,
			      rows - 1);
	if (rows)
		buffer_printf(&out, SAVE_CURSOR GO_TO_ROW ERASE_LINE "%.*s" RESTORE_CURSOR, rows,
			      width, text);
	else
		buffer_printf(&out, "\r" ERASE_LINE "%.*s\r", width, text);
	file_write_all(STDERR_FILENO, out.data, out.size);
	*status = (struct status_line){ .shown = true, .rows = rows };
}

void status_line_hide(struct status_line *status)
{
	if (!status->shown)
		return;
	AUTO_BUFFER struct buffer out = { 0 };
	// After a change of size, our old row may hold the target's output.
	if (status->rows && status->rows != terminal_size().ws_row)
		buffer_puts(&out, SAVE_CURSOR SCROLL_ALL_ROWS RESTORE_CURSOR ERASE_BELOW);
	else if (status->rows)
		buffer_printf(&out, SAVE_CURSOR SCROLL_ALL_ROWS GO_TO_ROW ERASE_LINE RESTORE_CURSOR,
			      status->rows);
	else
		buffer_puts(&out, "\r" ERASE_LINE);
	file_write_all(STDERR_FILENO, out.data, out.size);
	status->shown = false;
}
