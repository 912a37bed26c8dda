#include "top/output.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/temp_file.h"
#include "view/top/terminal_restore.h"

#define WRITERS_TIMEOUT_NS (500 * NS_PER_MS)

// /var/tmp comes first, since /tmp is often in memory.
const char *top_output_folder(void)
{
	return temp_folder(access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp");
}

struct error *top_output_divert(struct top_output *output)
{
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int writing = -1;
	TRY(temp_scratch(top_output_folder(), &writing, &path));
	fcntl(writing, F_SETFL, O_APPEND);
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	// The lock lasts for as long as any process has inherited this descriptor.
	flock(writing, LOCK_SH);
	output->fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	output->crash_message = xasprintf("sonde: died; what was printed is in %s\n", path);
	output->path = TAKE(path);
	terminal_restore_set_message(output->crash_message);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		output->artifacts[fd] =
			isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
		if (output->artifacts[fd] >= 0)
			dup2(fd == STDIN_FILENO ? nothing : writing, fd);
	}
	return NULL;
}

// There may be a great deal to print, and then signals are unblocked so that Ctrl-C works.
static bool print(int from, int to)
{
	sigset_t none;
	struct stat st;
	sigemptyset(&none);
	if (fstat(from, &st) < 0)
		return false;
	if (st.st_size > (off_t)MIB(1))
		sigprocmask(SIG_SETMASK, &none, NULL);
	char block[KIB(16)];
	for (off_t done = 0, size; done < st.st_size; done += size) {
		size = read(from, block, sizeof(block));
		if (size <= 0 || file_write_all(to, block, size) < 0)
			return false;
	}
	return true;
}

// The children of a command that was told to end may take a moment longer than it did.
static bool has_writers(int fd)
{
	uint64_t deadline_ns = now_ns() + WRITERS_TIMEOUT_NS;
	while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		if (now_ns() > deadline_ns)
			return true;
		nanosleep(&(struct timespec){ .tv_nsec = 5 * NS_PER_MS }, NULL);
	}
	return false;
}

void top_output_restore(struct top_output *output, PRINTF(1) void (*say)(const char *, ...))
{
	if (!output->path)
		return;
	int terminal = output->artifacts[STDOUT_FILENO] < 0 ? STDERR_FILENO : STDOUT_FILENO;
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (output->artifacts[fd] >= 0)
			dup2(output->artifacts[fd], fd);
		fd_cleanup(&output->artifacts[fd]);
	}
	bool is_in_use = has_writers(output->fd);
	if (!print(output->fd, terminal))
		say("the output is in %s", output->path);
	else if (is_in_use)
		say("some of the command is still running; its output goes to %s", output->path);
	else
		unlink(output->path);
	terminal_restore_set_message(NULL);
	fd_cleanup(&output->fd);
	free(output->crash_message);
	free(TAKE(output->path));
}

void top_output_put_end(const struct top_output *output, struct buffer *out, size_t most)
{
	struct stat st;
	if (fstat(output->fd, &st) < 0)
		return;
	size_t wanted = MIN((size_t)st.st_size, most);
	char *bytes = buffer_reserve(out, wanted);
	ssize_t size = pread(output->fd, bytes, wanted, st.st_size - (off_t)wanted);
	if (size <= 0)
		return;
	const char *cut = wanted < (size_t)st.st_size ? memchr(bytes, '\n', size - 1) : NULL;
	size_t skipped = cut ? cut + 1 - bytes : 0;
	memmove(bytes, bytes + skipped, size - skipped);
	out->size += size - skipped;
}
