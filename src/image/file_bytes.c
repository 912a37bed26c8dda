#include "image/file_bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/resource_limits.h"

#define COPY_MAX_AGE_S (24 * 60 * 60)
#define COPY_MAX_SIZE MIB(8)
#define COPY_BUDGET MIB(64)

// What the signal handler knows of a mapping. It takes no lock, so guards are reused, never freed.
struct guard {
	struct guard *next;
	_Atomic(uint8_t *) start; // NULL while unused
	atomic_size_t size;
	atomic_bool tripped;
};

struct file_bytes {
	uint8_t *data;
	size_t size;
	size_t charged; // against COPY_BUDGET
	struct guard *guard; // NULL unless mapped
	atomic_bool changed;
	int watched_fd; // or -1
	uint64_t modified_ns;
	uint8_t head[FILE_BYTES_HEAD], last_byte;
};

static atomic_size_t copied_size;
static _Atomic(struct guard *) guards;
static pthread_mutex_t guards_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction earlier_action;
static size_t page_size;
static _Thread_local volatile bool thread_guarded;

static bool map_zeroes(void *start, size_t size)
{
	return mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
	       MAP_FAILED;
}

static bool replace_with_zeroes(uint8_t *address)
{
	for (struct guard *guard = guards; guard; guard = guard->next) {
		uint8_t *start = guard->start;
		if (start && (uintptr_t)address - (uintptr_t)start < guard->size) {
			guard->tripped = true;
			return map_zeroes(start, guard->size);
		}
	}
	return thread_guarded && map_zeroes(address - (uintptr_t)address % page_size, page_size);
}

static void on_bus_error(int number, siginfo_t *info, void *context UNUSED)
{
	int saved_errno = errno;
	if (info->si_code != BUS_ADRERR || !replace_with_zeroes(info->si_addr)) {
		sigaction(number, &earlier_action, NULL);
		raise(number);
	}
	errno = saved_errno;
}

static void install_handler(void)
{
	page_size = getpagesize();
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &action, &earlier_action);
}

static void need_handler(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, install_handler);
}

void file_bytes_guard_thread(bool on)
{
	need_handler();
	thread_guarded = on;
}

static struct guard *guard_take(uint8_t *start, size_t size)
{
	SCOPED_LOCK(&guards_lock);
	struct guard *guard = guards;
	while (guard && guard->start)
		guard = guard->next;
	if (!guard) {
		guard = xcalloc(1, sizeof(*guard));
		guard->next = guards;
		guards = guard;
	}
	guard->tripped = false;
	guard->size = size;
	guard->start = start;
	return guard;
}

static bool map(struct file_bytes *bytes, int fd)
{
	need_handler();
	// A page of zeroes follows the file. It stops a scan whose terminator has been overwritten.
	size_t reserved = bytes->size + page_size;
	uint8_t *start = mmap(NULL, reserved, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED) {
		limit_note_errno(errno);
		return false;
	}
	if (mmap(start, bytes->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
		munmap(start, reserved);
		return false;
	}
	bytes->data = start;
	bytes->guard = guard_take(start, bytes->size);
	memcpy(bytes->head, start, MIN(bytes->size, sizeof(bytes->head)));
	bytes->last_byte = start[bytes->size - 1];
	return true;
}

static bool modified(const struct file_bytes *bytes, int fd)
{
	struct stat st;
	return fstat(fd, &st) == 0 &&
	       ((size_t)st.st_size != bytes->size || timespec_ns(st.st_mtim) != bytes->modified_ns);
}

static bool copy(struct file_bytes *bytes, int fd)
{
	AUTO_FREE uint8_t *data = xmalloc(bytes->size);
	for (size_t done = 0; done < bytes->size;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, data + done, bytes->size - done, done));
		if (got == 0)
			errno = ENOEXEC;
		if (got <= 0)
			return false;
		done += got;
	}
	bytes->data = TAKE(data);
	bytes->changed = modified(bytes, fd);
	bytes->charged = bytes->size;
	copied_size += bytes->size;
	return true;
}

struct file_bytes *file_bytes_adopt(void *memory, size_t size)
{
	struct file_bytes *bytes = xcalloc(1, sizeof(*bytes));
	bytes->data = memory;
	bytes->size = size;
	bytes->watched_fd = -1;
	return bytes;
}

struct file_bytes *file_bytes_open(int fd)
{
	struct stat st;
	if (fstat(fd, &st) < 0)
		return NULL;
	if (!S_ISREG(st.st_mode) || !st.st_size) {
		errno = ENOEXEC;
		return NULL;
	}
	AUTO_FREE struct file_bytes *bytes = file_bytes_adopt(NULL, st.st_size);
	bytes->modified_ns = timespec_ns(st.st_mtim);
	bool wants_copy = st.st_mtime > time(NULL) - COPY_MAX_AGE_S &&
			  bytes->size <= COPY_MAX_SIZE && copied_size + bytes->size <= COPY_BUDGET;
	return (wants_copy ? copy(bytes, fd) : map(bytes, fd)) ? TAKE(bytes) : NULL;
}

void file_bytes_destroy(struct file_bytes *bytes)
{
	if (!bytes)
		return;
	if (bytes->guard) {
		bytes->guard->start = NULL;
		munmap(bytes->data, bytes->size + page_size);
	} else {
		free(bytes->data);
	}
	copied_size -= bytes->charged;
	fd_cleanup(&bytes->watched_fd);
	free(bytes);
}

struct span file_bytes_span(const struct file_bytes *bytes)
{
	return (struct span){ bytes->data, bytes->size };
}

bool file_bytes_are_mapped(const struct file_bytes *bytes)
{
	return bytes->guard;
}

void file_bytes_watch(struct file_bytes *bytes, int fd)
{
	if (bytes->guard)
		bytes->watched_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

bool file_bytes_changed(struct file_bytes *bytes)
{
	if (bytes->changed || !bytes->guard)
		return bytes->changed;
	// Reading the last byte trips the guard if the file has shrunk.
	if (memcmp(bytes->head, bytes->data, MIN(bytes->size, sizeof(bytes->head))) != 0 ||
	    bytes->data[bytes->size - 1] != bytes->last_byte || bytes->guard->tripped ||
	    (bytes->watched_fd >= 0 && modified(bytes, bytes->watched_fd)))
		bytes->changed = true;
	return bytes->changed;
}
