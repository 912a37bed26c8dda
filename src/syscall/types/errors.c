// Error numbers.
#include "syscall/types/types.h"

// Codes that are meant to stay in the kernel, but which a tracer sees.
static const struct kernel_errno {
	int code;
	bool restarts; // the program never sees this result
	const char *name, *text;
} kernel_errnos[] = {
	{ 512, true, "ERESTARTSYS", "Restarted unless a handler lacks SA_RESTART" },
	{ 513, true, "ERESTARTNOINTR", "Restarted" },
	{ 514, true, "ERESTARTNOHAND", "Restarted unless a handler runs" },
	{ 515, false, "ENOIOCTLCMD", "No such ioctl command" },
	{ 516, true, "ERESTART_RESTARTBLOCK", "Resumed unless a handler runs" },
	{ 524, false, "ENOTSUPP", "Operation not supported" },
};

static struct kernel_errno describe_errno(int code)
{
	array_for_each(known, kernel_errnos) {
		if (known->code == code)
			return *known;
	}
	// Both CPUs number their errors alike, so the C library's names hold for any capture.
	return (struct kernel_errno){ code, false, strerrorname_np(code), strerrordesc_np(code) };
}

const char *errno_name(int code)
{
	return code > 0 ? describe_errno(code).name : NULL;
}

void append_failure(struct buffer *out, int code)
{
	struct kernel_errno failure = describe_errno(code);
	buffer_puts(out, failure.restarts ? "? " : "-1 ");
	if (!failure.name) {
		buffer_printf(out, "(errno %d)", code);
		return;
	}
	buffer_puts(out, failure.name);
	buffer_puts(out, " (");
	buffer_puts(out, failure.text);
	buffer_putc(out, ')');
}
