// The layout of perf trace:
//      2.403 ( 0.044 ms): cat/157 close(fd: 3</etc/passwd>)              = 0
#include <inttypes.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/escape.h"
#include "view/trace/line.h"

#define TIME_WIDTH 10
#define DURATION_WIDTH 6
#define RESULT_COLUMN 102
#define RESULT_WIDTH 16 // kept free for the result on a narrow terminal

// Milliseconds as "%*.3f" would give them. printf would take a fifth of the time for each line.
static void put_ms(struct buffer *out, uint64_t ns, size_t width)
{
	uint64_t us = ns / NS_PER_US + (ns % NS_PER_US >= NS_PER_US / 2);
	text_put_padded(out, us / 1000, width - strlen(".000"), ' ');
	buffer_putc(out, '.');
	text_put_padded(out, us % 1000, 3, '0');
}

// Changes the style. Escape codes take no columns, so `start` moves past them.
static void set_style(const struct trace_line *line, size_t *start, const char *style)
{
	size_t before = line->out->size;
	text_style(line->out, &line->style->screen, style);
	*start += line->out->size - before;
}

// Returns where the line starts, for put_tail(). `duration_ns` may be NULL, and `task` 0.
static size_t put_head(const struct trace_line *line, uint64_t time_ns, const uint64_t *duration_ns,
		       uint32_t task)
{
	struct buffer *out = line->out;
	size_t start = out->size;
	set_style(line, &start, STYLE_FAINT);
	put_ms(out, trace_line_time(line, time_ns), TIME_WIDTH);
	if (duration_ns) {
		buffer_puts(out, " (");
		put_ms(out, *duration_ns, DURATION_WIDTH);
		buffer_puts(out, " ms): ");
	} else {
		buffer_puts(out, " (         ): ");
	}
	set_style(line, &start, NULL);
	if (task) {
		escape_text(out, line->capture->tasks.items[task].comm);
		buffer_putc(out, '/');
		buffer_put_decimal(out, line->capture->tasks.items[task].tid);
		buffer_putc(out, ' ');
	}
	return start;
}

static void put_tail(const struct trace_line *line, size_t start, const struct syscall_call *call,
		     bool is_open)
{
	struct buffer *out = line->out;
	const struct screen *screen = &line->style->screen;
	size_t column = MIN(RESULT_COLUMN, screen->width - RESULT_WIDTH), used = out->size - start;
	text_pad(out, used < column ? column - used : 1);
	if (is_open) {
		buffer_puts(out, "...\n");
		return;
	}
	bool failed = trace_errno_of(call);
	buffer_puts(out, "= ");
	if (failed)
		text_style(out, screen, STYLE_HOT);
	syscall_put_result(out, call);
	if (failed)
		text_style(out, screen, NULL);
	buffer_putc(out, '\n');
}

// Some arguments are known only once the call returns, so a continued line has them all again.
static void put_syscall(const struct trace_line *line, const struct capture_record *any)
{
	const struct capture_syscall *record = &any->syscall;
	struct syscall_call call = trace_call_of(record);
	struct buffer *out = line->out;
	size_t start = put_head(line, record->time_ns, call.returned ? &record->duration_ns : NULL,
				record->task);
	if (record->continued)
		buffer_puts(out, " ... [continued]: ");
	set_style(line, &start, STYLE_BOLD);
	syscall_put_name(out, call.abi, call.number);
	set_style(line, &start, NULL);
	buffer_putc(out, '(');
	syscall_put_args(out, &call);
	buffer_putc(out, ')');
	put_tail(line, start, &call, record->state == CAPTURE_SYSCALL_OPEN);
	if (!record->continued)
		trace_stacks_put_text(line->stacks, out, line->capture, record->stack);
}

// For the lines that are not system calls.
static void begin_notice(const struct trace_line *line, uint64_t time_ns, uint32_t task,
			 const char *style)
{
	put_head(line, time_ns, NULL, task);
	text_style(line->out, &line->style->screen, style);
}

static void end_notice(const struct trace_line *line, const char *mark)
{
	buffer_puts(line->out, mark);
	text_style(line->out, &line->style->screen, NULL);
	buffer_putc(line->out, '\n');
}

static void put_signal(const struct trace_line *line, const struct capture_record *record)
{
	begin_notice(line, record->signal.time_ns, record->signal.task, STYLE_WARM);
	buffer_puts(line->out, "--- ");
	syscall_put_signal(line->out, (int)record->signal.number);
	if (record->signal.siginfo.size) {
		buffer_putc(line->out, ' ');
		syscall_put_siginfo(line->out, record->signal.siginfo);
	}
	end_notice(line, " ---");
}

static void put_exit(const struct trace_line *line, const struct capture_record *record)
{
	int status = (int)record->exit.status;
	begin_notice(line, record->exit.time_ns, record->exit.task,
		     status ? STYLE_WARM : STYLE_FAINT);
	if (WIFSIGNALED(status)) {
		buffer_puts(line->out, "+++ killed by ");
		syscall_put_signal(line->out, WTERMSIG(status));
		buffer_puts(line->out, WCOREDUMP(status) ? " (core dumped)" : "");
	} else {
		buffer_printf(line->out, "+++ exited with %d", WEXITSTATUS(status));
	}
	end_notice(line, " +++");
}

static void put_loss(const struct trace_line *line, const struct capture_record *record)
{
	begin_notice(line, record->loss.time_ns, 0, STYLE_HOT);
	buffer_printf(line->out, "!!! LOST %" PRIu64 " event%s", record->loss.count,
		      record->loss.count == 1 ? "" : "s");
	end_notice(line, " !!!");
}

trace_line_writer *const trace_text_writers[CAPTURE_KIND_LIMIT] = {
	[CAPTURE_SYSCALL] = put_syscall,
	[CAPTURE_SIGNAL] = put_signal,
	[CAPTURE_EXIT] = put_exit,
	[CAPTURE_LOSS] = put_loss,
};
