#include "base/resource_limits.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define SPARE_DESCRIPTORS 6
#define DEEPEST_STACK KIB(512)

static _Atomic int last_errno;
static struct sigaction earlier_abort;

int limit_note_errno(int code)
{
	if (code == EMFILE || code == ENOMEM)
		last_errno = code;
	return code;
}

int limit_last_errno(void)
{
	return last_errno;
}

void limit_clear_errno(void)
{
	last_errno = 0;
}

struct error *limit_check_descriptors(void)
{
	int spare[SPARE_DESCRIPTORS];
	size_t count = 0;
	while (count < ARRAY_LEN(spare) && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;
	bool is_short = count < ARRAY_LEN(spare) && errno == EMFILE;
	while (count)
		close(spare[--count]);
	return is_short ? error_create(EMFILE, NULL, "cannot read the target's files: %m") : NULL;
}

static void at_abort(int number)
{
	if (errno == ENOMEM)
		exit_out_of_memory();
	sigaction(number, &earlier_abort, NULL);
	raise(number);
}

static bool is_limited(int resource)
{
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static bool has_strict_overcommit(void)
{
	AUTO_CLOSE int fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
	char mode;
	return fd >= 0 && read(fd, &mode, 1) == 1 && mode == '2';
}

bool limit_applies_to_memory(void)
{
	return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) || has_strict_overcommit();
}

bool limit_has_room(size_t size)
{
	void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return room != MAP_FAILED && munmap(room, size) == 0;
}

static void catch_aborts(void)
{
	if (limit_applies_to_memory())
		sigaction(SIGABRT, &(struct sigaction){ .sa_handler = at_abort }, &earlier_abort);
}

void limit_catch_aborts(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, catch_aborts);
}

static __attribute__((noinline)) void grow_stack(void)
{
	volatile char room[DEEPEST_STACK];
	for (size_t left = sizeof(room); left; left -= KIB(4))
		room[left - 1] = 0;
}

void limit_reserve_stack(void)
{
	struct rlimit stack;
	if (!is_limited(RLIMIT_AS) || getrlimit(RLIMIT_STACK, &stack) < 0 ||
	    stack.rlim_cur < 2 * DEEPEST_STACK)
		return;
	if (!limit_has_room(2 * DEEPEST_STACK))
		exit_out_of_memory();
	grow_stack();
}
