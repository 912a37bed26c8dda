#include "target/procfs/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "target/procfs/proc.h"

#define MAX_TOUCHED_PAGES 64

static struct iovec remote(uint64_t address, size_t size)
{
	return (struct iovec){ (void *)address, size }; // NOLINT(performance-no-int-to-ptr)
}

// Some seccomp profiles refuse process_vm_readv(), but allow /proc/PID/mem.
static ssize_t read_through_proc(pid_t pid, char *out, const struct iovec *from, size_t count)
{
	AUTO_CLOSE int fd = proc_open(pid, "mem", O_RDONLY);
	ssize_t total = 0;
	for (size_t i = 0; fd >= 0 && i < count; i++) {
		ssize_t got = pread(fd, out + total, from[i].iov_len, (off_t)from[i].iov_base);
		total += MAX(got, 0);
		if (got != (ssize_t)from[i].iov_len)
			break;
	}
	return total;
}

static size_t gather(pid_t pid, void *out, size_t size, const struct iovec *from, size_t count)
{
	ssize_t got = process_vm_readv(pid, &(struct iovec){ out, size }, 1, from, count, 0);
	if (got < 0 && (errno == ENOSYS || errno == EPERM))
		got = read_through_proc(pid, out, from, count);
	return MAX(got, 0);
}

size_t target_read(pid_t pid, uint64_t address, void *out, size_t size)
{
	struct iovec from = remote(address, size);
	return gather(pid, out, size, &from, 1);
}

bool target_read_string(pid_t pid, uint64_t address, char *out, size_t size)
{
	return memchr(out, '\0', target_read(pid, address, out, size));
}

bool target_is_hidden(pid_t pid)
{
	AUTO_CLOSE int fd = proc_open(pid, "mem", O_RDONLY);
	return fd == -EACCES;
}

bool target_write(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
	struct iovec to = remote(address, size);
	ssize_t done = process_vm_writev(pid, &(struct iovec){ (void *)bytes, size }, 1, &to, 1, 0);
	if (done < 0 && (errno == ENOSYS || errno == EPERM)) {
		AUTO_CLOSE int fd = proc_open(pid, "mem", O_WRONLY);
		done = pwrite(fd, bytes, size, (off_t)address);
	}
	return done == (ssize_t)size;
}

void target_touch(pid_t pid, uint64_t from, uint64_t to)
{
	uint64_t page = getpagesize(), distance = from < to ? to - from : from - to;
	size_t count = MIN(distance / page + 1, MAX_TOUCHED_PAGES);
	struct iovec pages[MAX_TOUCHED_PAGES];
	char bytes[MAX_TOUCHED_PAGES];
	for (size_t i = 0; i < count; i++)
		pages[i] = remote(from < to ? from + i * page : from - i * page, 1);
	gather(pid, bytes, count, pages, count);
}
